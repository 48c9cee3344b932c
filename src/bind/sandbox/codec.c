/* opsh.core.codec: Lua values as bytes, between processes of one program. A value is a tag and its payload; a
 * table is its keys and values in turn, up to a nil. Lua turns each userdata into such a value and back. */
#include "bind/module.h"
#include "bind/value.h"

#include <string.h>

typedef enum {
    TAG_NIL,
    TAG_FALSE,
    TAG_TRUE,
    TAG_INTEGER,
    TAG_FLOAT,
    TAG_STRING,
    TAG_TABLE,
    TAG_USERDATA
} Tag;

/* Both functions take the converter of userdata second. The bytes being written lie in a userdata after it.
 */
enum { CONVERTER = 2, STORAGE = 3, FIRST_CAPACITY = 256, MOST_DEPTH = 200, STACK_PER_LEVEL = 8 };

typedef struct {
    lua_State *L;
    char *bytes;
    size_t size, capacity;
} Writer;

static void put(Writer *writer, const void *bytes, size_t size)
{
    if (size > writer->capacity - writer->size) {
        writer->capacity = 2 * writer->size + size + FIRST_CAPACITY;
        char *larger = lua_newuserdatauv(writer->L, writer->capacity, 0);
        if (writer->bytes) memcpy(larger, writer->bytes, writer->size);
        writer->bytes = larger;
        lua_replace(writer->L, STORAGE);
    }
    memcpy(writer->bytes + writer->size, bytes, size);
    writer->size += size;
}

static void put_tag(Writer *writer, Tag tag)
{
    put(writer, &(char){(char)tag}, 1);
}

static void enter_level(lua_State *L, int depth)
{
    if (depth > MOST_DEPTH)
        raise_message(L, "a value between processes is nested too deeply, or holds itself");
    luaL_checkstack(L, STACK_PER_LEVEL, NULL);
}

/* Writes the value on top, and pops it. A function or a coroutine becomes nil. */
static void write_value(Writer *writer, int depth) // NOLINT(misc-no-recursion)
{
    lua_State *L = writer->L;
    enter_level(L, depth);
    int type = lua_type(L, -1);
    if (type == LUA_TSTRING) {
        size_t size;
        const char *text = lua_tolstring(L, -1, &size);
        put_tag(writer, TAG_STRING);
        put(writer, &size, sizeof size);
        put(writer, text, size);
    } else if (lua_isinteger(L, -1)) {
        put_tag(writer, TAG_INTEGER);
        put(writer, &(lua_Integer){lua_tointeger(L, -1)}, sizeof(lua_Integer));
    } else if (type == LUA_TNUMBER) {
        put_tag(writer, TAG_FLOAT);
        put(writer, &(lua_Number){lua_tonumber(L, -1)}, sizeof(lua_Number));
    } else if (type == LUA_TTABLE) {
        put_tag(writer, TAG_TABLE);
        for (lua_pushnil(L); lua_next(L, -2);) {
            lua_pushvalue(L, -2);
            write_value(writer, depth + 1);
            write_value(writer, depth + 1);
        }
        put_tag(writer, TAG_NIL);
    } else if (type == LUA_TUSERDATA) {
        put_tag(writer, TAG_USERDATA);
        lua_pushvalue(L, CONVERTER);
        lua_pushvalue(L, -2);
        lua_call(L, 1, 1);
        write_value(writer, depth + 1);
    } else {
        put_tag(writer, type != LUA_TBOOLEAN ? TAG_NIL : lua_toboolean(L, -1) ? TAG_TRUE : TAG_FALSE);
    }
    lua_pop(L, 1);
}

static int codec_encode(lua_State *L)
{
    luaL_checktype(L, CONVERTER, LUA_TFUNCTION);
    lua_settop(L, STORAGE);
    Writer writer = {.L = L};
    lua_pushvalue(L, 1);
    write_value(&writer, 0);
    lua_pushlstring(L, writer.bytes, writer.size);
    return 1;
}

typedef struct {
    lua_State *L;
    const char *bytes;
    size_t left;
} Reader;

/* A kernel's wild write may have hit a message. */
static _Noreturn void refuse_damaged(lua_State *L)
{
    raise_message(L, "a message between processes is damaged");
}

static const char *take(Reader *reader, size_t size)
{
    if (size > reader->left) refuse_damaged(reader->L);
    reader->bytes += size;
    reader->left -= size;
    return reader->bytes - size;
}

static void read_value(Reader *reader, int depth) // NOLINT(misc-no-recursion)
{
    lua_State *L = reader->L;
    enter_level(L, depth);
    union {
        size_t size;
        lua_Integer integer;
        lua_Number real;
    } word = {0};
    int tag = (unsigned char)*take(reader, 1);
    if (tag >= TAG_INTEGER && tag <= TAG_STRING) memcpy(&word, take(reader, sizeof word), sizeof word);
    switch (tag) {
    case TAG_NIL: lua_pushnil(L); break;
    case TAG_FALSE:
    case TAG_TRUE: lua_pushboolean(L, tag == TAG_TRUE); break;
    case TAG_INTEGER: lua_pushinteger(L, word.integer); break;
    case TAG_FLOAT: lua_pushnumber(L, word.real); break;
    case TAG_STRING: lua_pushlstring(L, take(reader, word.size), word.size); break;
    case TAG_TABLE:
        lua_newtable(L);
        for (read_value(reader, depth + 1); !lua_isnil(L, -1); read_value(reader, depth + 1)) {
            read_value(reader, depth + 1);
            lua_rawset(L, -3);
        }
        lua_pop(L, 1);
        break;
    case TAG_USERDATA:
        lua_pushvalue(L, CONVERTER);
        read_value(reader, depth + 1);
        lua_call(L, 1, 1);
        break;
    default: refuse_damaged(L);
    }
}

static int codec_decode(lua_State *L)
{
    Reader reader = {.L = L};
    reader.bytes = luaL_checklstring(L, 1, &reader.left);
    luaL_checktype(L, CONVERTER, LUA_TFUNCTION);
    read_value(&reader, 0);
    return 1;
}

static int open_codec(lua_State *L)
{
    static const luaL_Reg functions[] = {{"encode", codec_encode}, {"decode", codec_decode}, {NULL, NULL}};
    luaL_newlib(L, functions);
    return 1;
}

CORE_MODULE(codec, open_codec)
