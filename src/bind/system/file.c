/* opsh.core.file: writing whole files, and reading parts of one straight into tensors. */
#include "bind/system/file.h"

#include "base/input.h"
#include "base/output.h"
#include "bind/module.h"

#include <stdlib.h>
#include <string.h>

const char *check_path(lua_State *L, int index)
{
    size_t length;
    const char *path = luaL_checklstring(L, index, &length);
    luaL_argcheck(L, strlen(path) == length, index, "a path cannot hold a zero byte");
    return path;
}

Tensor *check_destination(lua_State *L, int index)
{
    Tensor *tensor = check_tensor(L, index);
    luaL_argcheck(L, !tensor->read_only, index, "the tensor is read-only");
    return tensor;
}

Piece check_piece(lua_State *L, int list, lua_Integer position)
{
    bool is_text = lua_rawgeti(L, list, position) == LUA_TSTRING;
    const Tensor *tensor = to_tensor(L, -1);
    if (!is_text && !tensor)
        raise_message(L, "piece %lld must be a string or a tensor, got %s", position, describe_value(L, -1));
    Piece piece = tensor ? (Piece){tensor->data, tensor_bytes(tensor)}
                         : (Piece){lua_tostring(L, -1), lua_rawlen(L, -1)};
    lua_pop(L, 1);
    return piece;
}

void raise_cause(lua_State *L, const char *cause)
{
    lua_pushstring(L, cause);
    lua_error(L);
    abort();
}

static int file_write(lua_State *L)
{
    const char *path = check_path(L, 1);
    luaL_checktype(L, 2, LUA_TTABLE);
    lua_Integer count = (lua_Integer)lua_rawlen(L, 2);
    size_t size = 0;
    /* Whatever raises does so here, while there is nothing to leak. */
    for (lua_Integer i = 1; i <= count; i++) size += check_piece(L, 2, i).size;
    Output output;
    if (!output_open(&output, path)) return luaL_fileresult(L, false, path);
    output_reserve(&output, size);
    bool written = true;
    for (lua_Integer i = 1; i <= count && written; i++) {
        Piece piece = check_piece(L, 2, i);
        written = output_write(&output, piece.bytes, piece.size);
    }
    return luaL_fileresult(L, output_close(&output, written), path);
}

static int file_fill(lua_State *L)
{
    const luaL_Stream *stream = luaL_checkudata(L, 1, LUA_FILEHANDLE);
    luaL_argcheck(L, stream->closef, 1, "the file is closed");
    Tensor *tensor = check_destination(L, 2);
    Error error;
    if (!input_read(stream->f, tensor->data, tensor_bytes(tensor), &error)) raise_cause(L, error.message);
    return 0;
}

static int open_file(lua_State *L)
{
    static const luaL_Reg functions[] = {
        {"write", file_write},
        {"fill", file_fill},
        {NULL, NULL},
    };
    luaL_newlib(L, functions);
    return 1;
}

CORE_MODULE(file, open_file)
