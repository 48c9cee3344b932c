/* C types, as a compiler described them in DWARF. Typedefs and qualifiers are resolved, and the members of
 * anonymous structs, anonymous unions and base classes are listed as the outer type's own.
 *
 * What a pointer points to is read only when asked for, so a type that refers to itself needs no care and a
 * large library costs little. Types live as long as the process, as libraries do. */
#pragma once

#include "tensor/dtype.h"

#include <elfutils/libdw.h>

typedef enum {
    C_VOID,
    C_NUMBER,
    C_POINTER,
    C_ARRAY,
    C_STRUCT, /* also a union, and a complex number with the fields re and im */
    C_FUNCTION,
    C_OPAQUE, /* incomplete, or with no value in Lua, such as a long double */
} CKind;

typedef struct CType CType;

typedef struct {
    const char *name; /* empty for an unnamed parameter */
    CType *type;
    size_t bit_offset;
    int bit_count; /* 0 unless it is a bit-field */
} CField;

struct CType {
    CKind kind;
    char spelling[96];
    size_t size, alignment;
    bool is_const;
    bool is_pointee_only; /* its way of being passed by value is special, or not known */

    DType dtype; /* of a number */
    bool is_enum, is_char;

    CType *target; /* an array's element or a function's result; for a pointer, use ctype_target */
    Dwarf_Die pointer;
    size_t count; /* of elements, fields or parameters */
    CField *fields;
    bool has_overlap; /* of fields */
    uint64_t layout;  /* a digest of the fields */
    bool is_variadic;
};

/* The type of a DIE that describes a type or a function. Never NULL: without memory, it is opaque. */
CType *ctype_of(Dwarf_Die *die);

CType *ctype_target(CType *pointer);

/* The type itself, or the innermost element of an array. */
CType *ctype_element(CType *type);

/* False if the DIE has no type, which means void. */
bool die_type(Dwarf_Die *die, Dwarf_Die *type);
bool die_flag(Dwarf_Die *die, unsigned name);
