#include "native/ctype.h"

#include <dwarf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

enum { MOST_NESTING = 64, MOST_AXES = 16 };
/* Past this a size is taken for damage, so that no product of sizes overflows. */
static const size_t MOST_BYTES = (size_t)1 << 31;
/* A pasted prototype has typedefs with this prefix for the standard types. Its half-width floats are
 * integers, since not every compiler has them. */
static const char STAND_IN[] = "opsh_";

static CType no_memory = {C_OPAQUE, "type that there was no memory for", .alignment = 1};

static CType *convert(Dwarf_Die *die, int depth);

/* Blocks are chained, so that a leak checker sees that they are kept on purpose. */
static void *allocate(size_t bytes)
{
    static void **blocks;
    void **block = calloc(1, sizeof *block + bytes);
    if (!block) return NULL;
    *block = blocks;
    blocks = block;
    return block + 1;
}

static CType *keep(const CType *type)
{
    CType *kept = allocate(sizeof *kept);
    return kept ? memcpy(kept, type, sizeof *kept) : &no_memory;
}

bool die_type(Dwarf_Die *die, Dwarf_Die *type)
{
    Dwarf_Attribute attribute;
    return dwarf_formref_die(dwarf_attr_integrate(die, DW_AT_type, &attribute), type) != NULL;
}

bool die_flag(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    bool flag;
    return dwarf_formflag(dwarf_attr_integrate(die, name, &attribute), &flag) == 0 && flag;
}

static size_t die_number(Dwarf_Die *die, unsigned name, size_t fallback)
{
    Dwarf_Attribute attribute;
    Dwarf_Word value;
    return dwarf_formudata(dwarf_attr_integrate(die, name, &attribute), &value) == 0 ? value : fallback;
}

static const char *die_name(Dwarf_Die *die)
{
    const char *name = dwarf_diename(die);
    return name ? name : "";
}

static CType *convert_type_of(Dwarf_Die *die, int depth)
{
    Dwarf_Die type;
    return convert(die_type(die, &type) ? &type : NULL, depth + 1);
}

static void append(char *text, size_t size, const char *more)
{
    size_t length = strlen(text);
    snprintf(text + length, size - length, "%s", more);
}

static void spell(Dwarf_Die *die, char *text, size_t size, int depth)
{
    Dwarf_Die inner;
    Dwarf_Die *type = die && die_type(die, &inner) ? &inner : NULL;
    int tag = die && depth < MOST_NESTING ? dwarf_tag(die) : DW_TAG_invalid;
    bool is_pointer = tag == DW_TAG_pointer_type || tag == DW_TAG_reference_type;
    const char *name = die && !is_pointer ? die_name(die) : "";
    if (tag == DW_TAG_invalid) append(text, size, "void");
    if (tag == DW_TAG_subroutine_type) append(text, size, "function");
    if (tag == DW_TAG_structure_type) append(text, size, *name ? "struct " : "struct");
    if (tag == DW_TAG_union_type) append(text, size, *name ? "union " : "union");
    if (tag == DW_TAG_enumeration_type) append(text, size, *name ? "enum " : "enum");
    if (tag == DW_TAG_const_type && !(type && dwarf_tag(type) == DW_TAG_pointer_type) &&
        !strstr(text, "const "))
        append(text, size, "const ");
    append(text, size, name + (strncmp(name, STAND_IN, strlen(STAND_IN)) == 0 ? strlen(STAND_IN) : 0));
    if (is_pointer || tag == DW_TAG_const_type || tag == DW_TAG_volatile_type ||
        tag == DW_TAG_restrict_type || tag == DW_TAG_atomic_type || tag == DW_TAG_array_type)
        spell(type, text, size, depth + 1);
    if (is_pointer) append(text, size, *text && text[strlen(text) - 1] == '*' ? "*" : " *");
}

static bool find_dtype(DTypeKind kind, size_t size, DType *dtype)
{
    for (int i = DTYPE_COUNT - 1; i >= 0; i--) {
        *dtype = (DType)i;
        if (dtype_info[i].kind == kind && (size_t)dtype_info[i].size == size) return true;
    }
    return false;
}

static void read_number(CType *type, size_t encoding, const char *name)
{
    bool is_signed = encoding == DW_ATE_signed || encoding == DW_ATE_signed_char;
    bool is_unsigned =
        encoding == DW_ATE_unsigned || encoding == DW_ATE_unsigned_char || encoding == DW_ATE_UTF;
    DTypeKind kind = is_signed ? KIND_SIGNED : is_unsigned ? KIND_UNSIGNED : KIND_FLOAT;
    if (encoding == DW_ATE_boolean) kind = KIND_BOOL;
    if ((kind == KIND_FLOAT && encoding != DW_ATE_float) || !find_dtype(kind, type->size, &type->dtype))
        return;
    if (kind == KIND_FLOAT && type->size == 2)
        type->dtype = strstr(name, "bf16") ? DTYPE_BFLOAT16 : DTYPE_FLOAT16;
    type->kind = C_NUMBER;
    type->alignment = type->size;
    type->is_char = strcmp(name, "char") == 0;
}

static void read_complex(CType *type)
{
    CType part = {.kind = C_OPAQUE, .size = type->size / 2};
    read_number(&part, DW_ATE_float, "");
    type->fields = allocate(2 * sizeof *type->fields);
    if (part.kind != C_NUMBER || !type->fields) return;
    type->fields[0] = (CField){"re", keep(&part), 0, 0};
    type->fields[1] = (CField){"im", type->fields[0].type, 8 * part.size, 0};
    type->kind = C_STRUCT;
    type->count = 2;
    type->alignment = part.size;
    type->layout = type->size;
}

static void read_enum(CType *type, Dwarf_Die *die, int depth)
{
    const CType *base = convert_type_of(die, depth);
    read_number(type, DW_ATE_signed, "");
    if (base->kind == C_NUMBER && base->size == type->size) type->dtype = base->dtype;
    type->is_enum = true;
}

/* A flexible array has no elements. */
static void read_array(CType *type, Dwarf_Die *die, int depth)
{
    size_t counts[MOST_AXES];
    int rank = 0;
    Dwarf_Die axis;
    for (int end = dwarf_child(die, &axis); !end && rank < MOST_AXES; end = dwarf_siblingof(&axis, &axis))
        counts[rank++] = die_number(&axis, DW_AT_count, die_number(&axis, DW_AT_upper_bound, SIZE_MAX) + 1);
    CType *element = convert_type_of(die, depth);
    while (rank-- > 0) {
        if (counts[rank] > MOST_BYTES || counts[rank] * element->size > MOST_BYTES) return;
        CType array = *element;
        array.kind = C_ARRAY;
        array.target = element;
        array.count = counts[rank];
        array.size = array.count * element->size;
        element = keep(&array);
    }
    *type = *element;
    if (!die_flag(die, DW_AT_GNU_vector)) return;
    type->alignment = type->size;
    type->is_pointee_only = true;
}

static bool has_reference_parameter(Dwarf_Die *function)
{
    Dwarf_Die child, type;
    for (int end = dwarf_child(function, &child); !end; end = dwarf_siblingof(&child, &child)) {
        int tag = die_type(&child, &type) ? dwarf_tag(&type) : DW_TAG_invalid;
        if (tag == DW_TAG_reference_type || tag == DW_TAG_rvalue_reference_type) return true;
    }
    return false;
}

/* C++ passes a class by a hidden reference if it has a destructor, or a constructor that copies. */
static bool makes_class_special(Dwarf_Die *method, const char *class_name)
{
    const char *name = die_name(method);
    if (die_flag(method, DW_AT_artificial) || die_number(method, DW_AT_defaulted, 0) == DW_DEFAULTED_in_class)
        return false;
    size_t length = strcspn(class_name, "<");
    bool is_constructor = strcspn(name, "<") == length && strncmp(name, class_name, length) == 0;
    return name[0] == '~' || (is_constructor && has_reference_parameter(method));
}

static CField read_member(Dwarf_Die *member, int depth)
{
    CField field = {die_name(member), convert_type_of(member, depth), 0,
                    (int)die_number(member, DW_AT_bit_size, 0)};
    size_t unit_offset = 8 * die_number(member, DW_AT_data_member_location, 0);
    field.bit_offset = die_number(member, DW_AT_data_bit_offset, unit_offset);
    /* Before DWARF 5, a bit-field is placed from the top of its unit. */
    if (dwarf_hasattr(member, DW_AT_bit_offset))
        field.bit_offset += 8 * die_number(member, DW_AT_byte_size, field.type->size) -
                            die_number(member, DW_AT_bit_offset, 0) - (size_t)field.bit_count;
    return field;
}

/* False if it does not lie inside the struct, or there is no memory. */
static bool add_field(CType *type, CField field)
{
    size_t bits = field.bit_count ? (size_t)field.bit_count : 8 * field.type->size;
    if (field.bit_offset > 8 * type->size || bits > 8 * type->size - field.bit_offset) return false;
    if (field.bit_count && (field.type->kind != C_NUMBER || bits > 8 * field.type->size)) return false;
    /* The list doubles whenever its length reaches a power of two. */
    if ((type->count & (type->count - 1)) == 0) {
        CField *grown = allocate((2 * type->count + 1) * sizeof *grown);
        if (!grown) return false;
        if (type->count) memcpy(grown, type->fields, type->count * sizeof *grown);
        type->fields = grown;
    }
    type->fields[type->count++] = field;
    uint64_t seed =
        type->layout + field.type->layout + (field.bit_offset << 16) + (bits << 8) + field.type->dtype;
    type->layout = XXH3_64bits_withSeed(field.name, strlen(field.name), seed);
    return true;
}

static bool add_member(CType *type, CField member)
{
    const CType *inner = member.type;
    if (inner->alignment > type->alignment) type->alignment = inner->alignment;
    type->is_pointee_only |= inner->is_pointee_only || inner->kind == C_OPAQUE;
    if (*member.name) return add_field(type, member);
    if (inner->kind != C_STRUCT) return inner->kind == C_NUMBER;
    type->has_overlap |= inner->has_overlap;
    for (size_t i = 0; i < inner->count; i++) {
        CField field = inner->fields[i];
        field.bit_offset += member.bit_offset;
        if (!add_field(type, field)) return false;
    }
    return true;
}

/* A class with a table of virtual functions stays opaque, since only its constructor can make one. */
static void read_struct(CType *type, Dwarf_Die *die, int depth)
{
    if (die_flag(die, DW_AT_declaration)) return;
    type->has_overlap = dwarf_tag(die) == DW_TAG_union_type;
    Dwarf_Die child;
    for (int end = dwarf_child(die, &child); !end; end = dwarf_siblingof(&child, &child)) {
        int tag = dwarf_tag(&child);
        if (tag == DW_TAG_subprogram) type->is_pointee_only |= makes_class_special(&child, die_name(die));
        if ((tag != DW_TAG_member && tag != DW_TAG_inheritance) || die_flag(&child, DW_AT_declaration))
            continue;
        if (die_flag(&child, DW_AT_artificial) || !add_member(type, read_member(&child, depth))) return;
        type->alignment =
            (size_t)max_i64((int64_t)type->alignment, (int64_t)die_number(&child, DW_AT_alignment, 1));
    }
    type->kind = C_STRUCT;
}

static void read_function(CType *type, Dwarf_Die *die, int depth)
{
    Dwarf_Die child;
    size_t most = 0;
    for (int end = dwarf_child(die, &child); !end; end = dwarf_siblingof(&child, &child)) most++;
    type->fields = allocate(most * sizeof *type->fields);
    if (!type->fields) return;
    for (int end = dwarf_child(die, &child); !end; end = dwarf_siblingof(&child, &child)) {
        type->is_variadic |= dwarf_tag(&child) == DW_TAG_unspecified_parameters;
        if (dwarf_tag(&child) == DW_TAG_formal_parameter)
            type->fields[type->count++] = (CField){die_name(&child), convert_type_of(&child, depth), 0, 0};
    }
    type->kind = C_FUNCTION;
    type->target = convert_type_of(die, depth);
}

static void read_alias(CType *type, Dwarf_Die *die, int depth)
{
    *type = *convert_type_of(die, depth);
    type->is_const |= dwarf_tag(die) == DW_TAG_const_type;
    const char *name = die_name(die);
    if (type->kind == C_NUMBER && type->size == 2 && strstr(name, STAND_IN) == name &&
        !strstr(name, "int16")) {
        type->dtype = strstr(name, "bf") ? DTYPE_BFLOAT16 : DTYPE_FLOAT16;
        type->is_pointee_only = true;
    }
}

static void read_type(CType *type, Dwarf_Die *die, int depth)
{
    size_t encoding = die_number(die, DW_AT_encoding, 0);
    switch (dwarf_tag(die)) {
    case DW_TAG_base_type:
        if (encoding == DW_ATE_complex_float) read_complex(type);
        if (encoding != DW_ATE_complex_float) read_number(type, encoding, die_name(die));
        break;
    case DW_TAG_pointer_type:
    case DW_TAG_reference_type:
    case DW_TAG_rvalue_reference_type:
        *type = (CType){C_POINTER, .size = sizeof(void *), .alignment = sizeof(void *), .pointer = *die};
        break;
    case DW_TAG_enumeration_type: read_enum(type, die, depth); break;
    case DW_TAG_array_type: read_array(type, die, depth); break;
    case DW_TAG_class_type:
    case DW_TAG_union_type:
    case DW_TAG_structure_type: read_struct(type, die, depth); break;
    case DW_TAG_subprogram:
    case DW_TAG_subroutine_type: read_function(type, die, depth); break;
    case DW_TAG_typedef:
    case DW_TAG_const_type:
    case DW_TAG_volatile_type:
    case DW_TAG_restrict_type:
    case DW_TAG_atomic_type: read_alias(type, die, depth); break;
    default: break;
    }
}

static CType *convert(Dwarf_Die *die, int depth)
{
    CType type = {.kind = die ? C_OPAQUE : C_VOID, .alignment = 1};
    if (die) type.size = die_number(die, DW_AT_byte_size, 0);
    if (type.size > MOST_BYTES) {
        type.size = 0;
    } else if (die && depth < MOST_NESTING) {
        read_type(&type, die, depth);
        type.alignment = (size_t)max_i64(1, (int64_t)die_number(die, DW_AT_alignment, type.alignment));
    }
    type.spelling[0] = '\0';
    spell(die, type.spelling, sizeof type.spelling, 0);
    return keep(&type);
}

CType *ctype_of(Dwarf_Die *die)
{
    return convert(die, 0);
}

CType *ctype_target(CType *pointer)
{
    if (!pointer->target) pointer->target = convert_type_of(&pointer->pointer, 0);
    return pointer->target;
}

CType *ctype_element(CType *type)
{
    while (type->kind == C_ARRAY) type = type->target;
    return type;
}
