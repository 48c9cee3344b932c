/* Sequences: a tensor's LoD as lengths or offsets, and tokens from text. */
#include "bind/tensor/parts.h"
#include "tensor/utf8.h"

#include <inttypes.h>

/* Reads the list on top of the stack. Lengths become offsets. */
static void read_level(lua_State *L, Lod *lod, int level, bool lengths)
{
    int64_t *offsets = lod->offsets + lod->start[level];
    if (lengths) offsets[0] = 0;
    for (int64_t i = lengths; i <= lod_sequences(lod, level); i++) {
        lua_rawgeti(L, -1, i + !lengths);
        int64_t value = check_integer(L, -1, lengths ? "a length" : "an offset");
        if (lengths && (value < 0 || __builtin_add_overflow(offsets[i - 1], value, &offsets[i])))
            raise_message(L, "length %" PRId64 " of LoD level %d is out of range", value, level);
        if (!lengths) offsets[i] = value;
        lua_pop(L, 1);
    }
}

static int with_lod(lua_State *L, bool lengths)
{
    const Tensor *source = check_tensor(L, 1);
    int64_t levels = check_list(L, 2, "the LoD"), start[MAX_LOD_LEVELS + 1] = {0};
    if (levels > MAX_LOD_LEVELS)
        raise_message(L, "a LoD is a list of at most %d levels, each a list, got %" PRId64, MAX_LOD_LEVELS,
                      levels);
    lua_settop(L, 2);
    for (int level = 0; level < levels; level++) {
        lua_rawgeti(L, 2, level + 1);
        start[level + 1] =
            start[level] + check_list(L, -1, "each level of a LoD, as in { { 2, 3 } },") + lengths;
    }
    push_view(L, 1, source->data, source->dtype, &source->shape);
    if (levels == 0) return 1;

    Lod *lod = push_lod(L, start[levels]);
    lod->levels = (int)levels;
    for (int level = 0; level < levels; level++) {
        lod->start[level + 1] = start[level + 1];
        lua_pushvalue(L, 3 + level);
        read_level(L, lod, level, lengths);
        lua_pop(L, 1);
    }
    attach_lod(L, -2);
    return 1;
}

static int with_lengths(lua_State *L)
{
    return with_lod(L, true);
}

static int with_offsets(lua_State *L)
{
    return with_lod(L, false);
}

static int push_levels(lua_State *L, bool lengths)
{
    const Lod *lod = check_tensor(L, 1)->lod;
    if (!lod) {
        lua_pushnil(L);
        return 1;
    }
    lua_createtable(L, lod->levels, 0);
    for (int level = 0; level < lod->levels; level++) {
        const int64_t *offsets = lod_offsets(lod, level);
        int64_t count = lod_sequences(lod, level) + !lengths;
        lua_createtable(L, (int)min_i64(count, INT32_MAX), 0);
        for (int64_t i = 0; i < count; i++) {
            lua_pushinteger(L, lengths ? offsets[i + 1] - offsets[i] : offsets[i]);
            lua_rawseti(L, -2, i + 1);
        }
        lua_rawseti(L, -2, level + 1);
    }
    return 1;
}

static int get_lengths(lua_State *L)
{
    return push_levels(L, true);
}

static int get_offsets(lua_State *L)
{
    return push_levels(L, false);
}

/* The list keeps the string alive until the next allocation. */
static const char *check_text(lua_State *L, int64_t sequence, size_t *length)
{
    if (lua_rawgeti(L, 1, sequence + 1) != LUA_TSTRING)
        raise_message(L, "sequence %" PRId64 " must be a string, got %s", sequence, describe_value(L, -1));
    const char *text = lua_tolstring(L, -1, length);
    lua_pop(L, 1);
    return text;
}

static int tokens(lua_State *L)
{
    int64_t count = check_list(L, 1, "the strings");

    Lod *lod = push_lod(L, count + 1);
    *lod = (Lod){1, {0, count + 1}};
    lod->offsets[0] = 0;
    size_t length;
    for (int64_t i = 0; i < count; i++) {
        const char *text = check_text(L, i, &length);
        lod->offsets[i + 1] = lod->offsets[i] + utf8_count(text, length);
    }
    int64_t *points = push_tensor(L, DTYPE_INT64, &(Shape){2, {lod->offsets[count], 1}})->data;
    for (int64_t i = 0; i < count; i++) {
        const char *text = check_text(L, i, &length);
        size_t decoded =
            utf8_decode(text, length, points + lod->offsets[i], lod->offsets[i + 1] - lod->offsets[i]);
        if (decoded != length) raise_message(L, "sequence %" PRId64 " is not UTF-8 at byte %zu", i, decoded);
    }
    lua_insert(L, -2);
    attach_lod(L, -2);
    return 1;
}

void open_tensor_lod(lua_State *L, int module, int methods)
{
    static const luaL_Reg functions[] = {
        {"with_lengths", with_lengths},
        {"with_offsets", with_offsets},
        {"lengths", get_lengths},
        {"offsets", get_offsets},
        {NULL, NULL},
    };
    add_functions(L, methods, functions);
    add_functions(L, module, (const luaL_Reg[]){{"tokens", tokens}, {NULL, NULL}});
}
