/* The operator descriptor: the one source for calls, validation, help and the reference page. */
#pragma once

#include "base/isa.h"
#include "tensor/tensor.h"

enum { MAX_SLOTS = 16, MAX_ATTRS = 16, MAX_ATTR_LIST = 64 };

typedef struct {
    const char *name;
    const char *help;
    DTypeSet dtype;    /* one DTYPE_BIT, or 0 for the dtype of the call */
    bool optional;     /* an input that may be absent; an output that is NULL in a Call when not asked for */
    bool takes_number; /* an input that may be given as a Lua number */
    bool intermediate; /* an output kept for the gradient, which gets no gradient of its own */
    bool shares_lod;   /* an output that has the first input's LoD */
} Slot;

typedef enum { ATTR_INT, ATTR_INTS, ATTR_BOOL, ATTR_FLOAT, ATTR_STRING, ATTR_TYPE_COUNT } AttrType;

/* Floats and strings serve users' operators, whose kernels read their attributes in Lua. */
typedef struct {
    const char *name;
    const char *help;
    AttrType type;
    bool required;
    int64_t fallback; /* the default of an int or a bool */
} Attr;

typedef struct {
    int count;                   /* 1, but for a list */
    int64_t ints[MAX_ATTR_LIST]; /* a bool is 0 or 1 */
} AttrValue;

typedef struct Operator Operator;

/* Slots and attributes stand in the descriptor's order. */
typedef struct {
    const Operator *op;
    bool has_data; /* false in pure inference, where inputs have only shapes and sizes may be unknown */
    DType dtype;
    const Tensor *in[MAX_SLOTS]; /* NULL if absent */
    Tensor *out[MAX_SLOTS];      /* uninitialised, and overlapping nothing */
    AttrValue attrs[MAX_ATTRS];
} Call;

/* Checks the inputs and gives every output's shape. With data it also checks whatever a kernel must be able
 * to trust, such as LoD and lengths. */
typedef bool ShapeRule(const Call *call, Shape *out, Error *error);

/* Fills the outputs of a planned call. */
typedef bool Kernel(const Call *call, Error *error);

/* For a call on an array of `count` tensors: checks the attributes, and says which input tensor each
 * output tensor copies. */
typedef struct {
    bool (*check)(const Call *call, Error *error);
    int64_t (*source)(int64_t index, int64_t count);
} ArrayRule;

/* The gradient of NAME is the operator NAME_grad. Its inputs are named after NAME's own slots, or "d" and an
 * output's name; its outputs are "d" and an input's name. Lists end at the first entry without a name. */
struct Operator {
    const char *name;
    const char *folder;  /* under src/ops; the check.lua there has its error bound and generator */
    const char *summary; /* one line */
    const char *details;
    const char *errors;  /* one per line */
    const char *example; /* Lua that prints something */
    Slot inputs[MAX_SLOTS + 1];
    Slot outputs[MAX_SLOTS + 1];
    Attr attrs[MAX_ATTRS + 1];
    DTypeSet dtypes;
    int variant;      /* tells apart operators that share their kernels */
    ShapeRule *infer; /* NULL for a user's operator, whose rule is in Lua */
    Kernel *reference;
    Kernel *tuned[ISA_COUNT];
    const ArrayRule *arrays; /* NULL if it takes no tensor arrays */
};

static inline int slot_count(const Slot *slots)
{
    int count = 0;
    while (slots[count].name) count++;
    return count;
}

static inline DType slot_dtype(const Slot *slot, DType call_dtype)
{
    return slot->dtype ? (DType)__builtin_ctz(slot->dtype) : call_dtype;
}
