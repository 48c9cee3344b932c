/* From Lua to C. Every function leaves the stack as it found it, unless it says that it pushes. */
#include "bind/native/marshal.h"

#include "bind/native/journal.h"
#include "bind/native/native.h"
#include "bind/sandbox/guard.h"
#include "bind/sandbox/strided.h"
#include "bind/scalar.h"
#include "bind/value.h"
#include "native/signature.h"

#include <stdio.h>
#include <string.h>

/* Only a table that holds itself goes deeper. */
enum { MOST_DEPTH = 100, MOST_NAMED_FIELDS = 24, MOST_ALIGNMENT = 4096 };

/* Its address is the registry key of a table with weak keys: by table, the memory of the struct it stands
 * for. */
static const char homes_key = 0;

static void write_path(const Path *path, char *text, size_t size)
{
    if (!path) return;
    write_path(path->parent, text, size);
    size_t length = strlen(text);
    if (path->field) {
        snprintf(text + length, size - length, "%s%s", length ? "." : "", path->field);
    } else {
        snprintf(text + length, size - length, "[%lld]", path->item);
    }
}

static _Noreturn void refuse(const Marshal *m, const Path *path, const char *problem)
{
    const char *type = m->parameter_type->spelling, *name = m->parameter_name;
    char place[160] = "";
    write_path(path, place, sizeof place);
    const char *gap = *name && type[strlen(type) - 1] != '*' ? " " : "";
    const char *part = !path ? "" : place[0] == '[' ? ", item " : ", field ";
    if (!m->position)
        raise_message(m->L, "%s (%s)%s%s%s %s", m->function, type, part, place, path ? "," : "", problem);
    raise_message(m->L, "%s: argument %d (%s%s%s)%s%s%s %s", m->function, m->position, type, gap, name, part,
                  place, path ? "," : "", problem);
}

static _Noreturn void refuse_value(const Marshal *m, const Path *path, const char *wanted, int index)
{
    refuse(m, path, lua_pushfstring(m->L, "must be %s, got %s", wanted, describe_value(m->L, index)));
}

static void check_dtype_is_in(const Marshal *m, const Path *path, const Tensor *tensor, DTypeSet dtypes)
{
    if (dtypes & DTYPE_BIT(tensor->dtype)) return;
    refuse(m, path,
           lua_pushfstring(m->L, "must be a tensor of %s, got %s", dtype_set_text(dtypes).text,
                           dtype_name(tensor->dtype)));
}

static void anchor(const Marshal *m, int index)
{
    lua_pushvalue(m->L, index);
    append_lazily(m->L, m->anchors);
}

/* An enum without negative constants is unsigned to the compiler, but an int to its users. */
static void store_number(const Marshal *m, const Path *path, const CType *type, int index, char *memory)
{
    Scalar value;
    uint64_t bits = 0;
    bool fits =
        to_scalar(m->L, index, &value) &&
        (scalar_store(value, type->dtype, &bits, 0) ||
         (type->is_enum && type->dtype == DTYPE_UINT32 && scalar_store(value, DTYPE_INT32, &bits, 0)));
    if (!fits)
        refuse_value(m, path, lua_pushfstring(m->L, "a number that fits %s", dtype_name(type->dtype)), index);
    memcpy(memory, &bits, type->size);
}

static void store_bits(const Marshal *m, const Path *path, const CField *field, int index, char *memory)
{
    uint64_t bits = 0;
    store_number(m, path, field->type, index, (char *)&bits);
    Scalar value = scalar_load(field->type->dtype, &bits, 0);
    uint64_t half = (uint64_t)1 << (field->bit_count - 1);
    if ((value.natural + (value.kind == KIND_SIGNED ? half : 0)) / 2 >= half)
        refuse_value(m, path, lua_pushfstring(m->L, "a number that fits %d bits", field->bit_count), index);
    for (size_t i = 0, bit = field->bit_offset; i < (size_t)field->bit_count; i++, bit++)
        memory[bit / 8] = (char)((memory[bit / 8] & ~(1 << bit % 8)) | (int)(bits >> i & 1) << bit % 8);
}

static void store_field(Marshal *m, const Path *parent, const CField *field, int index, char *memory)
{
    Path path = {parent, field->name, 0};
    if (field->bit_count) {
        store_bits(m, &path, field, index, memory);
    } else {
        marshal_store(m, &path, field->type, index, memory + field->bit_offset / 8);
    }
}

static const CField *find_field(const Marshal *m, const Path *path, const CType *type, int key)
{
    lua_State *L = m->L;
    lua_Integer place = lua_isinteger(L, key) && !type->has_overlap ? lua_tointeger(L, key) : 0;
    if (place >= 1 && (size_t)place <= type->count) return &type->fields[place - 1];
    for (size_t i = 0; lua_type(L, key) == LUA_TSTRING && i < type->count; i++)
        if (strcmp(type->fields[i].name, lua_tostring(L, key)) == 0) return &type->fields[i];
    lua_pushfstring(L, "has no field '%s'; its fields are", luaL_tolstring(L, key, NULL));
    for (size_t i = 0; i < type->count && i <= MOST_NAMED_FIELDS; i++) {
        lua_pushfstring(L, "%s %s", i ? "," : "", i < MOST_NAMED_FIELDS ? type->fields[i].name : "...");
        lua_concat(L, 2);
    }
    refuse(m, path, lua_tostring(L, -1));
}

static size_t end_of(const CField *field)
{
    return field->bit_offset + (field->bit_count ? (size_t)field->bit_count : 8 * field->type->size);
}

static bool is_given(lua_State *L, int table, const CField *field)
{
    lua_pushstring(L, field->name);
    bool is_there = lua_rawget(L, table) != LUA_TNIL;
    lua_pop(L, 1);
    return is_there;
}

/* A union that came from C has all its members. Several may be given if storing any again changes nothing. */
static void check_members_agree(Marshal *m, const Path *path, const CType *type, int index, char *memory)
{
    lua_State *L = m->L;
    const char *stored = lua_pushlstring(L, memory, type->size);
    for (const CField *a = type->fields; a < type->fields + type->count; a++) {
        for (const CField *b = type->fields; b < type->fields + type->count && is_given(L, index, a); b++) {
            if (a == b || a->bit_offset >= end_of(b) || b->bit_offset >= end_of(a) || !is_given(L, index, b))
                continue;
            lua_pushstring(L, a->name);
            lua_rawget(L, index);
            store_field(m, path, a, lua_gettop(L), memory);
            lua_pop(L, 1);
            if (memcmp(stored, memory, type->size) != 0)
                refuse(m, path, lua_pushfstring(L, "sets both %s and %s of a union", a->name, b->name));
            break;
        }
    }
    lua_pop(L, 1);
}

static void store_struct(Marshal *m, const Path *path, const CType *type, int index, char *memory)
{
    lua_State *L = m->L;
    const Tensor *bytes = to_tensor(L, index);
    if (bytes && bytes->dtype == DTYPE_UINT8 && tensor_bytes(bytes) == type->size) {
        memcpy(memory, bytes->data, type->size);
        return;
    }
    if (!lua_istable(L, index)) refuse_value(m, path, "a table", index);
    for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1))
        store_field(m, path, find_field(m, path, type, lua_gettop(L) - 1), lua_gettop(L), memory);
    if (type->has_overlap) check_members_agree(m, path, type, index, memory);
}

static void store_items(Marshal *m, const Path *parent, CType *item, size_t count, int index, char *memory)
{
    lua_State *L = m->L;
    for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1)) {
        Path path = {parent, NULL, lua_isinteger(L, -2) ? lua_tointeger(L, -2) : 0};
        if (path.item < 1)
            refuse(m, parent,
                   lua_pushfstring(L, "must be a list, but has the key %s", luaL_tolstring(L, -2, NULL)));
        if ((size_t)path.item > count)
            refuse(m, &path, lua_pushfstring(L, "is past the end, %I", (lua_Integer)count));
        marshal_store(m, &path, item, lua_gettop(L), memory + (size_t)(path.item - 1) * item->size);
    }
}

static void store_array(Marshal *m, const Path *path, CType *type, int index, char *memory)
{
    lua_State *L = m->L;
    if (lua_istable(L, index)) {
        store_items(m, path, type->target, type->count, index, memory);
        return;
    }
    const Tensor *tensor = to_tensor(L, index);
    bool is_text = lua_type(L, index) == LUA_TSTRING && type->target->is_char;
    if (!tensor && !is_text) refuse_value(m, path, "a list or a tensor", index);
    if (tensor) check_dtype_is_in(m, path, tensor, pointee_dtypes(type));
    size_t size = tensor ? tensor_bytes(tensor) : lua_rawlen(L, index);
    if (size > type->size)
        refuse(m, path,
               lua_pushfstring(L, "holds %I bytes, got %I", (lua_Integer)type->size, (lua_Integer)size));
    if (size) memcpy(memory, tensor ? tensor->data : lua_tostring(L, index), size);
}

static void *lend(const Marshal *m, const Path *path, int index, bool is_const)
{
    char name[64], place[sizeof name];
    snprintf(place, sizeof place, "%s", m->parameter_name);
    write_path(path, place, sizeof place);
    snprintf(name, sizeof name, "argument %d%s%.40s", m->position, *place ? ", " : "", place);
    if (!m->position) snprintf(name, sizeof name, "%.20s%s%.40s", m->function, *place ? ", " : "", place);
    if (index > m->anchors) anchor(m, index);
    return guard_lend(m->L, index, name, is_const);
}

static char *align(char *memory, size_t alignment)
{
    return memory + (alignment - (uintptr_t)memory % alignment) % alignment;
}

static size_t alignment_of(const CType *type)
{
    return type->alignment < MOST_ALIGNMENT ? type->alignment : MOST_ALIGNMENT;
}

/* A struct's memory, and the copy from before the call, come after this. */
typedef struct {
    uint64_t layout;
    size_t size, alignment;
} Home;

/* A table keeps its memory for as long as it lives, so C may hold on to a struct's address between calls. */
static Home *push_home(lua_State *L, const CType *type, int table, bool *is_new)
{
    Home wanted = {type->layout, type->size, alignment_of(type)};
    push_registry_table(L, &homes_key, "k");
    lua_pushvalue(L, table);
    lua_rawget(L, -2);
    Home *home = lua_touserdata(L, -1);
    *is_new = !home || memcmp(home, &wanted, sizeof wanted) != 0;
    if (*is_new) {
        lua_pop(L, 1);
        home = lua_newuserdatauv(L, sizeof *home + wanted.alignment + 2 * wanted.size, 0);
        *home = wanted;
        lua_pushvalue(L, table);
        lua_pushvalue(L, -2);
        lua_rawset(L, -4);
    }
    lua_remove(L, -2);
    return home;
}

static void *point_to_struct(Marshal *m, const Path *path, CType *type, int index)
{
    bool is_new;
    Home *home = push_home(m->L, type, index, &is_new);
    append_lazily(m->L, m->anchors);
    char *memory = align((char *)(home + 1), home->alignment), *before = memory + type->size;
    store_struct(m, path, type, index, memset(memory, 0, type->size));
    if (!is_new && memcmp(before, memory, type->size) != 0) m->is_repeatable = false;
    memcpy(before, memory, type->size);
    if (!type->is_const) {
        lua_pushvalue(m->L, index);
        marshal_add_output(m, (Output){type, 0, memory, before});
    }
    return memory;
}

/* Pushes zeroed memory for a list, in a tensor whose elements are as aligned as its items, if there is one.
 */
static char *push_list_memory(lua_State *L, const CType *item, size_t bytes)
{
    static const DType words[] = {DTYPE_UINT8, DTYPE_UINT16, DTYPE_UINT32, DTYPE_UINT64};
    size_t alignment = alignment_of(item);
    for (int i = 0; i < COUNT_OF(words); i++) {
        if (alignment != (size_t)dtype_size(words[i])) continue;
        DType dtype = item->kind == C_NUMBER ? item->dtype : words[i];
        Shape shape = {1, {divide_up((int64_t)bytes, dtype_size(dtype))}};
        return memset(push_tensor(L, dtype, &shape)->data, 0, bytes);
    }
    return memset(align(lua_newuserdatauv(L, bytes + alignment, 0), alignment), 0, bytes);
}

/* An empty list of pointers has room for one, which is how a function gives out a handle. */
static void *point_to_list(Marshal *m, const Path *path, CType *item, int index)
{
    lua_State *L = m->L;
    size_t count = lua_rawlen(L, index);
    if (count == 0 && item->kind == C_POINTER) count = 1;
    if (count > INT32_MAX) refuse(m, path, "is too long");
    char *memory = push_list_memory(L, item, count * item->size);
    int holder = lua_gettop(L);
    anchor(m, holder);
    store_items(m, path, item, count, index, memory);
    if (!item->is_const && count) {
        char *before = memcpy(lua_newuserdatauv(L, count * item->size, 0), memory, count * item->size);
        append_lazily(L, m->anchors);
        lua_pushvalue(L, index);
        marshal_add_output(m, (Output){item, count, memory, before});
    }
    if (to_tensor(L, holder)) memory = lend(m, path, holder, item->is_const);
    lua_pop(L, 1);
    return memory;
}

static void *point_to_table(Marshal *m, const Path *path, CType *target, int index)
{
    int depth = 0;
    for (const Path *step = path; step; step = step->parent) depth++;
    if (depth > MOST_DEPTH) refuse(m, NULL, "is nested too deeply; does a table hold itself?");
    bool holds_tables = lua_rawgeti(m->L, index, 1) == LUA_TTABLE;
    lua_pop(m->L, 1);
    CType *element = ctype_element(target);
    if (element->kind == C_OPAQUE)
        refuse(m, path, "must be a tensor or a pointer: the fields of what it points to are not known");
    if (element->kind == C_VOID || (element->kind == C_NUMBER && !target->is_const && !path))
        refuse(m, path, "must be a tensor: a list serves only a const pointer to numbers");
    if (target->kind == C_STRUCT && !holds_tables) return point_to_struct(m, path, target, index);
    if (holds_tables || element == target) return point_to_list(m, path, target, index);
    /* A flat list for an array of rows. `const` may have been put on the array. */
    element->is_const |= target->is_const;
    return point_to_list(m, path, element, index);
}

static void *point_to_function(const Marshal *m, const Path *path, const CType *wanted, int index)
{
    const CType *type;
    Error error;
    void *address = (void *)native_function_address(m->L, index, &type);
    if (!address) refuse_value(m, path, "a function of a C library", index);
    if (wanted->kind == C_FUNCTION && !wanted->is_variadic && !signature_agrees(wanted, type, &error))
        refuse(m, path, lua_pushfstring(m->L, "is another type of function: %s", error.message));
    return address;
}

static void *point_to_tensor(Marshal *m, const Path *path, CType *target, int index)
{
    const Tensor *tensor = to_buffer(m->L, index);
    if (!tensor) refuse_value(m, path, target->kind == C_STRUCT ? "a table or a tensor" : "a tensor", index);
    if (!m->is_pasted || target->kind != C_STRUCT) check_dtype_is_in(m, path, tensor, pointee_dtypes(target));
    if (target->kind == C_POINTER && !target->is_const && tensor->numel > 0) {
        lua_pushvalue(m->L, index);
        marshal_add_output(m, (Output){target, (size_t)tensor->numel, tensor->data, NULL});
    }
    return lend(m, path, index, target->is_const);
}

static void *read_pointer(Marshal *m, const Path *path, CType *target, int index)
{
    lua_State *L = m->L;
    int type = lua_type(L, index);
    if (type == LUA_TNIL) return NULL;
    if (type == LUA_TLIGHTUSERDATA) return handle_read(L, index);
    if (target->kind == C_FUNCTION || (type == LUA_TFUNCTION && target->kind == C_VOID))
        return point_to_function(m, path, target, index);
    if (type == LUA_TTABLE) return point_to_table(m, path, target, index);
    if (type == LUA_TSTRING && target->is_char && target->is_const) {
        anchor(m, index);
        return (void *)lua_tostring(L, index);
    }
    void *handle = (void *)(intptr_t)lua_tointeger(L, index); // NOLINT(performance-no-int-to-ptr)
    return type == LUA_TNUMBER && is_known_handle(L, handle) ? handle
                                                             : point_to_tensor(m, path, target, index);
}

void marshal_store(Marshal *m, const Path *path, CType *type, int index, char *memory)
{
    if (type->kind == C_NUMBER) {
        store_number(m, path, type, index, memory);
        return;
    }
    luaL_checkstack(m->L, LUA_MINSTACK, NULL);
    if (type->kind == C_POINTER) {
        void *pointer = read_pointer(m, path, ctype_target(type), index);
        memcpy(memory, (const void *)&pointer, sizeof pointer);
    } else if (type->kind == C_ARRAY) {
        store_array(m, path, type, index, memory);
    } else if (type->kind == C_STRUCT) {
        store_struct(m, path, type, index, memory);
    } else {
        refuse(m, path, lua_pushfstring(m->L, "is a %s, which Lua cannot give", type->spelling));
    }
}
