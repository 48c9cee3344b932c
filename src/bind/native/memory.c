/* opsh.core.memory: a library's variables, and what its pointers point to.
 *
 * Each access is a function that the journal knows, as it knows a call, so another build gets the same state.
 */
#include "bind/module.h"
#include "bind/native/journal.h"
#include "bind/native/marshal.h"
#include "bind/native/native.h"
#include "bind/native/types.h"
#include "bind/value.h"

#include <string.h>

/* The upvalues of an access. KEPT holds all that the value which was last written points into. */
enum { LIBRARY = 1, NAME, TYPE, KEPT };

static CType *own_type(lua_State *L)
{
    return lua_touserdata(L, lua_upvalueindex(TYPE));
}

static const char *own_name(lua_State *L)
{
    return lua_tostring(L, lua_upvalueindex(NAME));
}

static char *own_address(lua_State *L)
{
    char *address = (char *)library_symbol(L, lua_upvalueindex(LIBRARY), own_name(L));
    if (!address) raise_message(L, "%s has no one address; is it thread-local?", own_name(L));
    return address;
}

static bool begin_access(lua_State *L)
{
    native_entries++;
    return journal_begin(L, lua_upvalueindex(LIBRARY));
}

static int end_access(lua_State *L, bool is_journaled, int result_count)
{
    if (is_journaled) journal_end(L, result_count);
    return result_count;
}

/* A copy of a struct or an array would take an assignment to a part of it, and drop it. */
static int read_variable(lua_State *L)
{
    bool is_journaled = begin_access(L);
    CType *type = own_type(L);
    if (type->kind == C_NUMBER || type->kind == C_POINTER) {
        marshal_push(L, type, own_address(L), own_name(L));
    } else {
        handle_push(L, own_address(L));
    }
    return end_access(L, is_journaled, 1);
}

/* The value is made apart, so a refused one changes nothing. */
static int write_variable(lua_State *L)
{
    enum { VALUE = 1, ANCHORS, OUTPUTS };
    CType *type = own_type(L);
    if (type->is_const || ctype_element(type)->is_const) raise_message(L, "%s is const", own_name(L));
    lua_settop(L, VALUE);
    bool is_journaled = begin_access(L);
    lua_settop(L, OUTPUTS);
    Marshal marshal = {
        L, own_name(L), .parameter_name = "", .parameter_type = type, .anchors = ANCHORS, .outputs = OUTPUTS};
    char *made = memset(lua_newuserdatauv(L, type->size, 0), 0, type->size);
    marshal_store(&marshal, NULL, type, VALUE, made);
    memcpy(own_address(L), made, type->size);
    lua_pushvalue(L, VALUE);
    append_lazily(L, ANCHORS);
    lua_copy(L, ANCHORS, lua_upvalueindex(KEPT));
    return end_access(L, is_journaled, 0);
}

static int read_target(lua_State *L)
{
    luaL_checktype(L, 1, LUA_TLIGHTUSERDATA);
    bool is_journaled = begin_access(L);
    marshal_push(L, own_type(L), handle_read(L, 1), own_name(L));
    return end_access(L, is_journaled, 1);
}

/* The stack starts with the library and the name. */
static void push_access(lua_State *L, lua_CFunction access, CType *type)
{
    lua_pushvalue(L, LIBRARY);
    lua_pushvalue(L, NAME);
    lua_pushlightuserdata(L, type);
    lua_pushnil(L);
    lua_pushcclosure(L, access, KEPT);
}

static int memory_variable(lua_State *L)
{
    luaL_checkstring(L, NAME);
    CType *type = check_declared_type(L, TYPE);
    if (type->kind == C_FUNCTION) return 0;
    push_access(L, read_variable, type);
    push_access(L, write_variable, type);
    return 2;
}

static int memory_target(lua_State *L)
{
    const char *name = luaL_checkstring(L, NAME);
    CType *pointer = check_declared_type(L, TYPE);
    if (pointer->kind != C_POINTER) raise_message(L, "%s is not the type of a pointer", name);
    CType *type = ctype_target(pointer);
    if (type->kind == C_VOID || type->kind == C_OPAQUE || type->kind == C_FUNCTION)
        raise_message(L, "%s points to %s, which has no value in Lua", name, type->spelling);
    push_access(L, read_target, type);
    return 1;
}

static int open_memory(lua_State *L)
{
    static const luaL_Reg functions[] = {
        {"variable", memory_variable}, {"target", memory_target}, {NULL, NULL}};
    luaL_newlib(L, functions);
    return 1;
}

CORE_MODULE(memory, open_memory)
