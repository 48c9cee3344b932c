/* Turns a call's Lua arguments into a planned Call. Every function here raises an operator's error. */
#pragma once

#include "op/operator.h"

#include <lua.h>

/* The ints are places on the Lua stack, 0 for something that was not given. */
typedef struct {
    Call call;
    int inputs[MAX_SLOTS];
    int attrs[MAX_ATTRS];
    int kernel;
    int outputs;
    bool on_array;           /* the first input is a tensor array; call.in is then unset */
    Shape shapes[MAX_SLOTS]; /* of the outputs, once planned */
} Request;

/* Sorts the arguments from `first` to `last`: inputs by position, then any tables of names. */
void request_read(lua_State *L, const Operator *op, int first, int last, Request *request);

/* Checks the inputs and attributes and, if the operator has a rule in C, finds the outputs' shapes. */
void request_plan(lua_State *L, Request *request);

/* The same for inputs given as shapes, which `holders` then hold. */
void request_infer(lua_State *L, Request *request, Tensor holders[MAX_SLOTS]);

/* Pushes an uninitialised output of a planned request, and enters it in the call. */
void request_push_output(lua_State *L, Request *request, int slot);

/* Enters the tensors of the table at `index`, by name, as the outputs, if they are what was planned. */
void request_adopt_outputs(lua_State *L, Request *request, int index);

/* The built-in kernel of that name at the level in use, or NULL. */
Kernel *builtin_kernel(const Operator *op, const char *name);

_Noreturn void request_refuse(lua_State *L, const Request *request, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
