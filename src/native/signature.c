#include "native/signature.h"

#define BYTE_DTYPES                                                                    \
    (DTYPE_BIT(DTYPE_UINT8) | DTYPE_BIT(DTYPE_BOOL) | DTYPE_BIT(DTYPE_FLOAT8_E4M3FN) | \
     DTYPE_BIT(DTYPE_FLOAT8_E5M2))

/* C has no portable narrow float, and bools often travel as bytes. */
static DTypeSet number_dtypes(const CType *type)
{
    if (type->is_char) return BYTE_DTYPES | DTYPE_BIT(DTYPE_INT8);
    if (type->dtype == DTYPE_UINT8) return BYTE_DTYPES;
    if (type->dtype == DTYPE_UINT16)
        return DTYPE_BIT(DTYPE_UINT16) | DTYPE_BIT(DTYPE_FLOAT16) | DTYPE_BIT(DTYPE_BFLOAT16);
    return DTYPE_BIT(type->dtype) | (type->is_enum && type->size == 4 ? DTYPE_BIT(DTYPE_INT32) : 0);
}

/* What every field takes, as in a complex number or a wrapper of 16 bits. */
static DTypeSet common_dtypes(CType *type)
{
    const CType *element = ctype_element(type);
    if (element->kind == C_NUMBER) return number_dtypes(element);
    DTypeSet common = element->kind == C_STRUCT && element->count ? ALL_DTYPES : 0;
    for (size_t i = 0; common && i < element->count; i++)
        common &= element->fields[i].bit_count ? 0 : common_dtypes(element->fields[i].type);
    return common;
}

DTypeSet pointee_dtypes(CType *type)
{
    switch (ctype_element(type)->kind) {
    case C_NUMBER: return common_dtypes(type);
    case C_STRUCT: return common_dtypes(type) | DTYPE_BIT(DTYPE_UINT8);
    case C_POINTER: return DTYPE_BIT(DTYPE_UINT64);
    case C_FUNCTION: return 0;
    default: return ALL_DTYPES;
    }
}

/* Wide integers that differ only in sign, such as size_t and int64_t, agree on every size and index. */
static bool numbers_agree(const CType *a, const CType *b)
{
    bool are_integers = !dtype_is_float(a->dtype) && !dtype_is_float(b->dtype);
    return a->dtype == b->dtype || (are_integers && a->size == b->size && a->size >= sizeof(int));
}

static bool pointees_agree(CType *a, CType *b)
{
    a = ctype_element(a);
    b = ctype_element(b);
    if (a->kind == C_VOID || b->kind == C_VOID || a->is_char || b->is_char) return true;
    if (a->kind == C_FUNCTION || b->kind == C_FUNCTION) return a->kind == b->kind;
    if (a->kind == C_STRUCT && b->kind == C_STRUCT) return a->layout == b->layout;
    if (a->kind == C_NUMBER && b->kind == C_NUMBER && numbers_agree(a, b)) return true;
    return (pointee_dtypes(a) & pointee_dtypes(b)) != 0;
}

static bool types_agree(CType *a, CType *b)
{
    if (a->kind != b->kind) return false;
    if (a->kind == C_POINTER) return pointees_agree(ctype_target(a), ctype_target(b));
    return a->kind == C_NUMBER ? numbers_agree(a, b) : a->size == b->size && a->layout == b->layout;
}

bool signature_agrees(const CType *declared, const CType *compiled, Error *error)
{
    if (declared->count < compiled->count || (declared->count > compiled->count && !compiled->is_variadic))
        return INVALID(error, "it has %zu parameter%s, but the compiled function has %zu", declared->count,
                       declared->count == 1 ? "" : "s", compiled->count);
    for (size_t i = 0; i < compiled->count; i++) {
        const CField *own = &compiled->fields[i];
        if (!types_agree(declared->fields[i].type, own->type))
            return INVALID(error, "parameter %zu%s%s is %s, but %s in the compiled function", i + 1,
                           *own->name ? ", " : "", own->name, declared->fields[i].type->spelling,
                           own->type->spelling);
    }
    /* A result in a register may be left there. */
    CKind result = compiled->target->kind;
    bool is_ignored = declared->target->kind == C_VOID && (result == C_NUMBER || result == C_POINTER);
    return is_ignored || types_agree(declared->target, compiled->target) ||
           INVALID(error, "it returns %s, but the compiled function returns %s", declared->target->spelling,
                   compiled->target->spelling);
}
