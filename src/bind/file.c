/* opsh.core.file: writing whole files, and reading parts of one straight into tensors. */
#include "base/output.h"
#include "bind/module.h"
#include "bind/value.h"

#include <string.h>

static const char *check_path(lua_State *L, int index)
{
    size_t length;
    const char *path = luaL_checklstring(L, index, &length);
    luaL_argcheck(L, strlen(path) == length, index, "a path cannot hold a zero byte");
    return path;
}

/* The bytes of the string or tensor at `position` of the list, which keeps them alive. */
static const void *check_piece(lua_State *L, int list, lua_Integer position, size_t *size)
{
    bool is_text = lua_rawgeti(L, list, position) == LUA_TSTRING;
    const Tensor *tensor = to_tensor(L, -1);
    if (!is_text && !tensor)
        raise_message(L, "piece %lld must be a string or a tensor, got %s", position, describe_value(L, -1));
    if (tensor) *size = tensor_bytes(tensor);
    const void *bytes = tensor ? tensor->data : lua_tolstring(L, -1, size);
    lua_pop(L, 1);
    return bytes;
}

static int file_write(lua_State *L)
{
    const char *path = check_path(L, 1);
    luaL_checktype(L, 2, LUA_TTABLE);
    lua_Integer count = (lua_Integer)lua_rawlen(L, 2);
    size_t size;
    for (lua_Integer i = 1; i <= count; i++) check_piece(L, 2, i, &size);
    Output output;
    if (!output_open(&output, path)) return luaL_fileresult(L, false, path);
    bool written = true;
    for (lua_Integer i = 1; i <= count && written; i++) {
        const void *bytes = check_piece(L, 2, i, &size);
        written = output_write(&output, bytes, size);
    }
    return luaL_fileresult(L, output_close(&output, written), path);
}

static int open_file(lua_State *L)
{
    static const luaL_Reg functions[] = {{"write", file_write}, {NULL, NULL}};
    luaL_newlib(L, functions);
    return 1;
}

CORE_MODULE(file, open_file)
