/* From C to Lua: results, and what a function wrote through a pointer that a table stood for. */
#include "bind/native/journal.h"
#include "bind/native/marshal.h"
#include "bind/native/native.h"
#include "bind/scalar.h"
#include "bind/value.h"

#include <string.h>

/* A longer tensor of pointers is a table of rows, not of handles. */
enum { MOST_HANDLES = 64 };

/* Its address is the registry key of a set of pointers. */
static const char handles_key = 0;

void push_registry_table(lua_State *L, const void *key, const char *mode)
{
    if (lua_rawgetp(L, LUA_REGISTRYINDEX, key) == LUA_TTABLE) return;
    lua_pop(L, 1);
    lua_newtable(L);
    lua_newtable(L);
    lua_pushstring(L, mode);
    lua_setfield(L, -2, "__mode");
    lua_setmetatable(L, -2);
    lua_pushvalue(L, -1);
    lua_rawsetp(L, LUA_REGISTRYINDEX, key);
}

void append_lazily(lua_State *L, int place)
{
    if (lua_isnil(L, place)) {
        lua_newtable(L);
        lua_replace(L, place);
    }
    lua_rawseti(L, place, (lua_Integer)lua_rawlen(L, place) + 1);
}

bool is_known_handle(lua_State *L, void *pointer)
{
    push_registry_table(L, &handles_key, NULL);
    bool is_known = lua_rawgetp(L, -1, pointer) != LUA_TNIL;
    lua_pop(L, 2);
    return is_known;
}

static void note_handles(lua_State *L, void *const *pointers, size_t count)
{
    push_registry_table(L, &handles_key, NULL);
    for (size_t i = 0; i < count && count <= MOST_HANDLES; i++) {
        if (!pointers[i]) continue;
        lua_pushboolean(L, true);
        lua_rawsetp(L, -2, pointers[i]);
    }
    lua_pop(L, 1);
}

static uint64_t load_bits(const CField *field, const char *memory)
{
    uint64_t bits = 0, sign = (uint64_t)1 << (field->bit_count - 1);
    for (size_t i = 0, bit = field->bit_offset; i < (size_t)field->bit_count; i++, bit++)
        bits |= (uint64_t)(memory[bit / 8] >> bit % 8 & 1) << i;
    return dtype_info[field->type->dtype].kind == KIND_SIGNED ? (bits ^ sign) - sign : bits;
}

static void push_plain(lua_State *L, CType *type, const char *memory, const char *name)
{
    union {
        uint64_t bits;
        void *pointer;
    } value = {0};
    if (type->kind == C_NUMBER || type->kind == C_POINTER) memcpy(&value, memory, type->size);
    bool is_function = type->kind == C_POINTER && value.pointer && ctype_target(type)->kind == C_FUNCTION;
    if (type->kind == C_NUMBER) {
        push_scalar(L, scalar_load(type->dtype, &value, 0));
    } else if (!is_function || !native_push_function(L, value.pointer, ctype_target(type), name)) {
        handle_push(L, value.pointer);
    }
}

static void update(lua_State *L, CType *type, const char *memory, const char *before, const char *name);

static void update_items(lua_State *L, CType *item, size_t count, const char *memory, const char *before)
{
    for (size_t i = 0; i < count; i++) {
        lua_rawgeti(L, -1, (lua_Integer)i + 1);
        update(L, item, memory + i * item->size, before ? before + i * item->size : NULL, item->spelling);
        lua_rawseti(L, -2, (lua_Integer)i + 1);
    }
}

/* Beside a union, only what changed is set, so that the table does not come to hold two of its members.
 */
static void update_fields(lua_State *L, const CType *type, const char *memory, const char *before)
{
    for (size_t i = 0; i < type->count; i++) {
        const CField *field = &type->fields[i];
        size_t offset = field->bit_offset / 8;
        size_t size =
            field->bit_count ? (field->bit_offset % 8 + (size_t)field->bit_count + 7) / 8 : field->type->size;
        if (type->has_overlap && before && memcmp(memory + offset, before + offset, size) == 0) continue;
        if (lua_rawgeti(L, -1, (lua_Integer)i + 1) == LUA_TNIL) {
            lua_pushstring(L, field->name);
        } else {
            lua_pushinteger(L, (lua_Integer)i + 1);
        }
        lua_copy(L, -1, -2);
        lua_rawget(L, -3);
        if (field->bit_count) {
            uint64_t bits = load_bits(field, memory);
            lua_pop(L, 1);
            push_plain(L, field->type, (const char *)&bits, field->name);
        } else {
            update(L, field->type, memory + offset, before ? before + offset : NULL, field->name);
        }
        lua_rawset(L, -3);
    }
}

/* Replaces the value on top with one that matches the memory. What is unchanged since `before`, if that is
 * not NULL, stays as it was given: a tensor, a string or a number that was rounded. */
static void update(lua_State *L, CType *type, const char *memory, const char *before, const char *name)
{
    luaL_checkstack(L, LUA_MINSTACK, NULL);
    bool is_unchanged = before && memcmp(memory, before, type->size) == 0;
    if (is_unchanged && !lua_isnil(L, -1) && (!lua_istable(L, -1) || type->kind == C_POINTER)) return;
    if (type->kind != C_STRUCT && type->kind != C_ARRAY) {
        lua_pop(L, 1);
        push_plain(L, type, memory, name);
        return;
    }
    const Tensor *tensor = to_tensor(L, -1);
    if (tensor && !tensor->read_only && tensor_bytes(tensor) <= type->size) {
        memcpy(tensor->data, memory, tensor_bytes(tensor));
        return;
    }
    if (!lua_istable(L, -1)) {
        lua_newtable(L);
        lua_replace(L, -2);
    }
    if (type->kind == C_STRUCT) update_fields(L, type, memory, before);
    if (type->kind == C_ARRAY) update_items(L, type->target, type->count, memory, before);
}

void marshal_push(lua_State *L, CType *type, const char *memory, const char *name)
{
    lua_pushnil(L);
    update(L, type, memory, NULL, name);
}

void marshal_add_output(Marshal *m, Output output)
{
    *(Output *)lua_newuserdatauv(m->L, sizeof output, 1) = output;
    lua_insert(m->L, -2);
    lua_setiuservalue(m->L, -2, 1);
    append_lazily(m->L, m->outputs);
}

void marshal_update(Marshal *m)
{
    lua_State *L = m->L;
    for (int i = 1; !lua_isnil(L, m->outputs) && i <= (int)lua_rawlen(L, m->outputs); i++) {
        lua_rawgeti(L, m->outputs, i);
        const Output *output = lua_touserdata(L, -1);
        size_t bytes = (output->count ? output->count : 1) * output->type->size;
        if (output->before && memcmp(output->memory, output->before, bytes) != 0) m->is_repeatable = false;
        lua_getiuservalue(L, -1, 1);
        if (!output->before) {
            note_handles(L, (void *const *)output->memory, output->count);
        } else if (output->count) {
            update_items(L, output->type, output->count, output->memory, output->before);
        } else {
            update_fields(L, output->type, output->memory, output->before);
        }
        lua_pop(L, 2);
    }
}
