/* A guarded call: from guard.begin to guard.finish, a kernel's tensors lie in guarded buffers. */
#pragma once

#include "tensor/tensor.h"

#include <lua.h>

/* The pointer to give a C function for the tensor at `index`. During a guarded call, a tensor that is not yet
 * guarded (a workspace, a list of sizes) is lent a guarded copy. */
void *guard_lend(lua_State *L, int index, const char *name, bool is_const);

/* Call these around the C function: they keep lent copies and their tensors equal. */
void guard_before_native_call(void);
void guard_after_native_call(void);
