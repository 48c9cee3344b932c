/* Lets the timing code see the calls that Lua makes into users' libraries. */
#pragma once

#include <ffi.h>
#include <lua.h>

/* Told of a call that has returned. Its Lua arguments, which own what it points to, are the whole stack. */
typedef void NativeObserver(lua_State *L, void (*address)(void), const ffi_cif *interface, void **arguments,
                            ffi_arg result);

extern NativeObserver *native_observer;

/* How often this process has run a user's code, which may have damaged it. */
extern lua_Integer native_entries;
