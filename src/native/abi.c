#include "native/abi.h"

#ifdef __x86_64__
static const bool IS_X86_64 = true;
#else
static const bool IS_X86_64 = false;
#endif

enum { WORD = 8, MOST_REGISTER_BYTES = 2 * WORD, WORD_REGISTERS = 6, FLOAT_REGISTERS = 8 };

/* What the numbers and pointers in a struct are. */
typedef struct {
    DTypeSet dtypes;
    bool has_integer[2]; /* in each of the first two words */
    bool is_unaligned;
} Contents;

static void survey(const CType *type, size_t offset, Contents *contents)
{
    if (type->kind == C_ARRAY) {
        for (size_t i = 0; i < type->count && i < MOST_REGISTER_BYTES; i++)
            survey(type->target, offset + i * type->target->size, contents);
    } else if (type->kind == C_STRUCT) {
        for (const CField *field = type->fields; field < type->fields + type->count; field++) {
            static const CType byte = {C_NUMBER, .size = 1, .dtype = DTYPE_UINT8};
            size_t last = field->bit_offset + (size_t)field->bit_count - 1;
            survey(field->bit_count ? &byte : field->type, offset + field->bit_offset / 8, contents);
            if (field->bit_count) survey(&byte, offset + last / 8, contents);
        }
    } else {
        DType dtype = type->kind == C_NUMBER ? type->dtype : DTYPE_UINT64;
        contents->dtypes |= DTYPE_BIT(dtype);
        contents->is_unaligned |= offset % (size_t)dtype_size(dtype) != 0;
        if (offset < MOST_REGISTER_BYTES) contents->has_integer[offset / WORD] |= !dtype_is_float(dtype);
    }
}

/* On aarch64, a few floats of one type get a register each. */
static ffi_type *float_register_type(DTypeSet dtypes)
{
    if (IS_X86_64) return NULL;
    if (dtypes == DTYPE_BIT(DTYPE_FLOAT32)) return &ffi_type_float;
    return dtypes == DTYPE_BIT(DTYPE_FLOAT64) ? &ffi_type_double : NULL;
}

static ffi_type *describe_struct(const CType *type, StructType *described)
{
    Contents contents = {0};
    survey(type, 0, &contents);
    bool is_small = type->size <= MOST_REGISTER_BYTES;
    bool is_all_halves = !(contents.dtypes & ~(DTYPE_BIT(DTYPE_FLOAT16) | DTYPE_BIT(DTYPE_BFLOAT16)));
    if (!contents.dtypes || type->alignment > WORD) return NULL;
    if (is_small && (IS_X86_64 ? contents.is_unaligned : is_all_halves)) return NULL;
    *described = (StructType){.type = {type->size, WORD, FFI_TYPE_STRUCT, described->parts}};
    ffi_type *real = float_register_type(contents.dtypes);
    if (real && type->size <= MAX_STRUCT_PARTS * real->size) {
        for (size_t i = 0; i < type->size / real->size; i++) described->parts[i] = real;
    } else if (is_small) {
        for (size_t i = 0; i * WORD < type->size; i++)
            described->parts[i] = IS_X86_64 && !contents.has_integer[i] ? &ffi_type_double : &ffi_type_uint64;
    } else {
        described->parts[0] = &ffi_type_uint64;
    }
    return &described->type;
}

/* A half-width float travels in the low bits of a float's register. NULL if the type cannot be passed. */
static ffi_type *describe(const CType *type, StructType *described)
{
    static ffi_type *const numbers[DTYPE_COUNT] = {
        [DTYPE_BOOL] = &ffi_type_uint8,     [DTYPE_UINT8] = &ffi_type_uint8,
        [DTYPE_UINT16] = &ffi_type_uint16,  [DTYPE_UINT32] = &ffi_type_uint32,
        [DTYPE_UINT64] = &ffi_type_uint64,  [DTYPE_INT8] = &ffi_type_sint8,
        [DTYPE_INT16] = &ffi_type_sint16,   [DTYPE_INT32] = &ffi_type_sint32,
        [DTYPE_INT64] = &ffi_type_sint64,   [DTYPE_FLOAT16] = &ffi_type_float,
        [DTYPE_BFLOAT16] = &ffi_type_float, [DTYPE_FLOAT32] = &ffi_type_float,
        [DTYPE_FLOAT64] = &ffi_type_double,
    };
    if (type->is_pointee_only) return NULL;
    switch (type->kind) {
    case C_NUMBER: return numbers[type->dtype];
    case C_POINTER: return &ffi_type_pointer;
    case C_STRUCT: return describe_struct(type, described);
    default: return NULL;
    }
}

typedef struct {
    int words, floats;
} Registers;

static Registers after_taking(Registers used, ffi_type *const *parts)
{
    for (; *parts; parts++) {
        bool is_float = *parts == &ffi_type_float || *parts == &ffi_type_double;
        used.floats += is_float;
        used.words += !is_float;
    }
    return used;
}

/* On x86-64 a small struct that gets registers is the same as its words. Passing those avoids a fault of
 * libffi 3.4.4 with the last register, and lets a timing replay the call. */
static unsigned add_pieces(Convention *convention, unsigned count, ffi_type *type, size_t offset,
                           Registers *used)
{
    ffi_type *whole[] = {type, NULL}, **parts = whole;
    if (type->type != FFI_TYPE_STRUCT) {
        *used = after_taking(*used, whole);
    } else if (IS_X86_64 && type->size <= MOST_REGISTER_BYTES) {
        Registers after = after_taking(*used, type->elements);
        if ((after.words <= WORD_REGISTERS || after.words == used->words) &&
            (after.floats <= FLOAT_REGISTERS || after.floats == used->floats)) {
            *used = after;
            parts = type->elements;
        }
    }
    for (size_t i = 0; parts[i]; i++, count++) {
        convention->pieces[count] = parts[i];
        convention->piece_offsets[count] = offset + i * WORD;
    }
    return count;
}

bool convention_prepare(Convention *convention, const CType *function, Error *error)
{
    /* Without parameters, it was only declared as `f()`. */
    if (function->is_variadic && function->count > 0)
        return INVALID(error, "a function with a variable number of arguments cannot be called");
    if (function->count > MAX_PARAMETERS)
        return INVALID(error, "it has more than %d parameters", MAX_PARAMETERS);
    const CType *returned = function->target;
    StructType *structs = convention->structs;
    ffi_type *result =
        returned->kind == C_VOID ? &ffi_type_void : describe(returned, &structs[MAX_PARAMETERS]);
    if (!result) return INVALID(error, "its result, a %s, cannot be passed by value", returned->spelling);
    Registers used = {.words = returned->size > MOST_REGISTER_BYTES};
    unsigned count = 0;
    size_t offset = 0;
    for (size_t i = 0; i < function->count; i++) {
        const CType *parameter = function->fields[i].type;
        ffi_type *type = describe(parameter, &structs[i]);
        if (!type)
            return INVALID(error, "parameter %zu, a %s, cannot be passed by value", i + 1,
                           parameter->spelling);
        count = add_pieces(convention, count, type, offset, &used);
        convention->offsets[i] = offset;
        offset += (size_t)round_up((int64_t)parameter->size, WORD);
    }
    convention->result_offset = offset;
    convention->frame_size = offset + returned->size + MOST_REGISTER_BYTES;
    return ffi_prep_cif(&convention->interface, FFI_DEFAULT_ABI, count, result, convention->pieces) ==
               FFI_OK ||
           INVALID(error, "libffi cannot call it");
}
