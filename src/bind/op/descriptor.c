#include "bind/op/descriptor.h"

#include "bind/value.h"

static const char HANDLE[] = "operator handle";
static const char *const attr_type_names[ATTR_TYPE_COUNT + 1] = {"int", "ints", "bool", "float", "string"};

typedef struct {
    const Operator *op;
} Handle;

/* Its user value keeps the names alive. */
typedef struct {
    Handle handle;
    Operator op;
} UserHandle;

const Operator *check_operator(lua_State *L, int index)
{
    return ((const Handle *)luaL_checkudata(L, index, HANDLE))->op;
}

static void *push_handle(lua_State *L, size_t size)
{
    void *handle = lua_newuserdatauv(L, size, 1);
    luaL_newmetatable(L, HANDLE);
    lua_setmetatable(L, -2);
    return handle;
}

static void set_text(lua_State *L, const char *field, const char *text)
{
    lua_pushstring(L, text);
    lua_setfield(L, -2, field);
}

static void set_flag(lua_State *L, const char *field, bool flag)
{
    if (!flag) return;
    lua_pushboolean(L, true);
    lua_setfield(L, -2, field);
}

static void set_slots(lua_State *L, const char *field, const Slot *slots)
{
    lua_newtable(L);
    for (int i = 0; slots[i].name; i++) {
        lua_newtable(L);
        set_text(L, "name", slots[i].name);
        set_text(L, "help", slots[i].help);
        if (slots[i].dtype) set_text(L, "dtype", dtype_set_text(slots[i].dtype).text);
        set_flag(L, "optional", slots[i].optional);
        set_flag(L, "takes_number", slots[i].takes_number);
        set_flag(L, "intermediate", slots[i].intermediate);
        lua_rawseti(L, -2, i + 1);
    }
    lua_setfield(L, -2, field);
}

static void set_attrs(lua_State *L, const Attr *attrs)
{
    lua_newtable(L);
    for (int i = 0; attrs[i].name; i++) {
        lua_newtable(L);
        set_text(L, "name", attrs[i].name);
        set_text(L, "help", attrs[i].help);
        set_text(L, "type", attr_type_names[attrs[i].type]);
        if (!attrs[i].required) {
            if (attrs[i].type == ATTR_BOOL) {
                lua_pushboolean(L, attrs[i].fallback != 0);
            } else {
                lua_pushinteger(L, attrs[i].fallback);
            }
            lua_setfield(L, -2, "default");
        }
        lua_rawseti(L, -2, i + 1);
    }
    lua_setfield(L, -2, "attrs");
}

static void set_dtypes(lua_State *L, DTypeSet dtypes)
{
    lua_newtable(L);
    for (int dtype = 0, count = 0; dtype < DTYPE_COUNT; dtype++) {
        if (!(dtypes & DTYPE_BIT(dtype))) continue;
        lua_pushstring(L, dtype_name((DType)dtype));
        lua_rawseti(L, -2, ++count);
    }
    lua_setfield(L, -2, "dtypes");
}

void push_descriptor(lua_State *L, const Operator *op)
{
    lua_createtable(L, 0, 16);
    ((Handle *)push_handle(L, sizeof(Handle)))->op = op;
    lua_setfield(L, -2, "handle");
    set_text(L, "name", op->name);
    set_text(L, "folder", op->folder);
    set_text(L, "summary", op->summary);
    set_text(L, "details", op->details);
    set_text(L, "errors", op->errors);
    set_text(L, "example", op->example);
    set_slots(L, "inputs", op->inputs);
    set_slots(L, "outputs", op->outputs);
    set_attrs(L, op->attrs);
    set_dtypes(L, op->dtypes);
    set_flag(L, "arrays", op->arrays != NULL);
}

/* Reads `name` from the table on top, and anchors it in the table at `names`. */
static const char *read_name(lua_State *L, int names)
{
    if (lua_getfield(L, -1, "name") != LUA_TSTRING) raise_message(L, "a name must be a string");
    const char *name = lua_tostring(L, -1);
    lua_rawseti(L, names, (lua_Integer)lua_rawlen(L, names) + 1);
    return name;
}

/* Pushes the list `field` of the descriptor and returns its length. */
static int push_list(lua_State *L, int descriptor, const char *field, int most)
{
    if (lua_getfield(L, descriptor, field) != LUA_TTABLE || lua_rawlen(L, -1) > (lua_Unsigned)most)
        raise_message(L, "%s must be a list of at most %d", field, most);
    return (int)lua_rawlen(L, -1);
}

static void read_slots(lua_State *L, int descriptor, int names, const char *field, Slot *slots)
{
    int count = push_list(L, descriptor, field, MAX_SLOTS);
    if (count == 0) raise_message(L, "%s must name at least one slot", field);
    for (int i = 0; i < count; i++) {
        lua_rawgeti(L, -1, i + 1);
        slots[i].name = read_name(L, names);
        if (lua_getfield(L, -1, "dtype") != LUA_TNIL) slots[i].dtype = DTYPE_BIT(check_dtype(L, -1));
        lua_getfield(L, -2, "optional");
        slots[i].optional = lua_toboolean(L, -1);
        lua_pop(L, 3);
    }
    lua_pop(L, 1);
}

static void read_attrs(lua_State *L, int descriptor, int names, Attr *attrs)
{
    int count = push_list(L, descriptor, "attrs", MAX_ATTRS);
    for (int i = 0; i < count; i++) {
        lua_rawgeti(L, -1, i + 1);
        attrs[i].name = read_name(L, names);
        attrs[i].required = lua_getfield(L, -1, "default") == LUA_TNIL;
        lua_getfield(L, -2, "type");
        attrs[i].type = (AttrType)luaL_checkoption(L, -1, NULL, attr_type_names);
        lua_pop(L, 3);
    }
    lua_pop(L, 1);
}

static DTypeSet read_dtypes(lua_State *L, int descriptor)
{
    DTypeSet dtypes = 0;
    for (int i = push_list(L, descriptor, "dtypes", DTYPE_COUNT); i > 0; i--) {
        lua_rawgeti(L, -1, i);
        dtypes |= DTYPE_BIT(check_dtype(L, -1));
        lua_pop(L, 1);
    }
    lua_pop(L, 1);
    return dtypes;
}

void push_user_handle(lua_State *L, int index)
{
    lua_newtable(L);
    int names = lua_gettop(L);
    lua_pushvalue(L, index);
    Operator op = {.name = read_name(L, names), .dtypes = read_dtypes(L, index)};
    read_slots(L, index, names, "inputs", op.inputs);
    read_slots(L, index, names, "outputs", op.outputs);
    read_attrs(L, index, names, op.attrs);
    UserHandle *user = push_handle(L, sizeof *user);
    *user = (UserHandle){{&user->op}, op};
    lua_pushvalue(L, names);
    lua_setiuservalue(L, -2, 1);
}
