/* The calls that Lua makes into users' libraries, for the timing code and the rest of this folder. */
#pragma once

#include "bind/native/loader.h"
#include "native/ctype.h"

#include <ffi.h>
#include <lua.h>

/* Told of a call that has returned. The stack holds its Lua arguments, and all else that it points into.
 * A call that changed a table of its caller is not told of, since it could not be made again as it was. */
typedef void NativeObserver(lua_State *L, void (*address)(void), const ffi_cif *interface, void **arguments,
                            ffi_arg result);

extern NativeObserver *native_observer;

/* How often this process has run a user's code, which may have damaged it. */
extern lua_Integer native_entries;

/* Pushes a function that calls this address. False, with nothing pushed,
 * if a function of that type cannot be called. */
bool native_push_function(lua_State *L, void *address, const CType *type, const char *name);

/* NULL unless the value at `index` is a bound function. */
Address native_function_address(lua_State *L, int index, const CType **type);
