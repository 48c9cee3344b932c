/* opsh.core.sqlite: connections and prepared statements. A failure of SQLite's returns nil and its cause. */
#include "bind/module.h"

#include <sqlite3.h>
#include <stdbool.h>
#include <string.h>
#include <xxhash.h>

#define CONNECTION "sqlite connection"
#define STATEMENT "sqlite statement"

/* The userdata exists before its handle, so that an error leaks nothing. */
static void *push_handle(lua_State *L, const char *type)
{
    void **handle = lua_newuserdatauv(L, sizeof *handle, 0);
    *handle = NULL;
    luaL_setmetatable(L, type);
    return handle;
}

static sqlite3 **check_connection(lua_State *L)
{
    sqlite3 **connection = luaL_checkudata(L, 1, CONNECTION);
    luaL_argcheck(L, *connection, 1, "the connection is closed");
    return connection;
}

static int push_failure(lua_State *L, sqlite3 *connection)
{
    int code = sqlite3_errcode(connection);
    int cause = code == SQLITE_CANTOPEN || code == SQLITE_IOERR ? sqlite3_system_errno(connection) : 0;
    const char *message = code == SQLITE_NOMEM ? "not enough memory" : sqlite3_errmsg(connection);
    lua_pushnil(L);
    lua_pushfstring(L, cause ? "%s (%s)" : "%s", message, strerror(cause));
    return 2;
}

/* A database may come from a stranger's branch, so nothing in its schema may run. */
static void distrust_schema(sqlite3 *connection)
{
    sqlite3_db_config(connection, SQLITE_DBCONFIG_DEFENSIVE, 1, NULL);
    sqlite3_db_config(connection, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL);
    sqlite3_db_config(connection, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, NULL);
    sqlite3_db_config(connection, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL);
}

static int sqlite_open(lua_State *L)
{
    const char *path = luaL_checkstring(L, 1);
    int flags = SQLITE_OPEN_READWRITE | (lua_toboolean(L, 2) ? SQLITE_OPEN_CREATE : 0);
    sqlite3 **connection = push_handle(L, CONNECTION);
    if (sqlite3_open_v2(path, connection, flags, NULL) != SQLITE_OK) return push_failure(L, *connection);
    distrust_schema(*connection);
    return 1;
}

static int sqlite_checksum(lua_State *L)
{
    size_t size;
    const char *bytes = luaL_checklstring(L, 1, &size);
    lua_pushinteger(L, (lua_Integer)XXH64(bytes, size, (XXH64_hash_t)luaL_checkinteger(L, 2)));
    return 1;
}

static int connection_close(lua_State *L)
{
    sqlite3 **connection = luaL_checkudata(L, 1, CONNECTION);
    sqlite3_close_v2(*connection);
    *connection = NULL;
    return 0;
}

static int connection_prepare(lua_State *L)
{
    const char *sql = luaL_checkstring(L, 2);
    sqlite3_stmt **statement = push_handle(L, STATEMENT);
    sqlite3 *connection = *check_connection(L);
    if (sqlite3_prepare_v2(connection, sql, -1, statement, NULL) != SQLITE_OK)
        return push_failure(L, connection);
    return 1;
}

static int bind_value(lua_State *L, int index, sqlite3_stmt *statement, int parameter)
{
    switch (lua_type(L, index)) {
    case LUA_TNIL: return sqlite3_bind_null(statement, parameter);
    case LUA_TBOOLEAN: return sqlite3_bind_int(statement, parameter, lua_toboolean(L, index));
    case LUA_TNUMBER:
        if (lua_isinteger(L, index)) return sqlite3_bind_int64(statement, parameter, lua_tointeger(L, index));
        return sqlite3_bind_double(statement, parameter, lua_tonumber(L, index));
    case LUA_TSTRING:
        return sqlite3_bind_text64(statement, parameter, lua_tostring(L, index), lua_rawlen(L, index),
                                   SQLITE_TRANSIENT, SQLITE_UTF8);
    default: return luaL_typeerror(L, index, "nil, boolean, number or string");
    }
}

static void push_column(lua_State *L, sqlite3_stmt *statement, int column)
{
    switch (sqlite3_column_type(statement, column)) {
    case SQLITE_NULL: lua_pushnil(L); break;
    case SQLITE_INTEGER: lua_pushinteger(L, sqlite3_column_int64(statement, column)); break;
    case SQLITE_FLOAT: lua_pushnumber(L, sqlite3_column_double(statement, column)); break;
    default: {
        const char *bytes = sqlite3_column_blob(statement, column);
        size_t size = (size_t)sqlite3_column_bytes(statement, column);
        if (!bytes && sqlite3_errcode(sqlite3_db_handle(statement)) == SQLITE_NOMEM)
            luaL_error(L, "not enough memory");
        lua_pushlstring(L, bytes, size);
    }
    }
}

/* Any allocation may run a finalizer that closes the statement, so its handle is read afresh each time;
 * SQLite takes NULL for a statement without rows or columns. */
static void push_row(lua_State *L, sqlite3_stmt *const *statement)
{
    lua_createtable(L, 0, sqlite3_column_count(*statement));
    for (int column = 0; column < sqlite3_column_count(*statement); column++) {
        const char *name = sqlite3_column_name(*statement, column);
        if (!name) luaL_error(L, "not enough memory");
        lua_pushstring(L, name);
        push_column(L, *statement, column);
        lua_rawset(L, -3);
    }
}

static int statement_run(lua_State *L)
{
    sqlite3_stmt **statement = luaL_checkudata(L, 1, STATEMENT);
    luaL_argcheck(L, *statement, 1, "the statement is closed or empty");
    int given = lua_gettop(L) - 1, wanted = sqlite3_bind_parameter_count(*statement);
    if (given != wanted) return luaL_error(L, "the statement takes %d values, got %d", wanted, given);
    sqlite3_reset(*statement);
    for (int i = 1; i <= given; i++) {
        if (bind_value(L, i + 1, *statement, i) != SQLITE_OK)
            return push_failure(L, sqlite3_db_handle(*statement));
    }
    lua_newtable(L);
    for (lua_Integer row = 1; sqlite3_step(*statement) == SQLITE_ROW; row++) {
        push_row(L, statement);
        lua_rawseti(L, -2, row);
    }
    /* The reset gives up the statement's lock, and repeats the error of the last step. */
    return sqlite3_reset(*statement) == SQLITE_OK ? 1 : push_failure(L, sqlite3_db_handle(*statement));
}

static int statement_close(lua_State *L)
{
    sqlite3_stmt **statement = luaL_checkudata(L, 1, STATEMENT);
    sqlite3_finalize(*statement);
    *statement = NULL;
    return 0;
}

static void define_type(lua_State *L, const char *type, const luaL_Reg *methods)
{
    luaL_newmetatable(L, type);
    lua_newtable(L);
    luaL_setfuncs(L, methods, 0);
    lua_getfield(L, -1, "close");
    lua_setfield(L, -3, "__gc");
    lua_setfield(L, -2, "__index");
    lua_pop(L, 1);
}

static int open_sqlite(lua_State *L)
{
    static const luaL_Reg connection[] = {
        {"prepare", connection_prepare}, {"close", connection_close}, {NULL, NULL}};
    static const luaL_Reg statement[] = {{"run", statement_run}, {"close", statement_close}, {NULL, NULL}};
    static const luaL_Reg functions[] = {{"open", sqlite_open}, {"checksum", sqlite_checksum}, {NULL, NULL}};
    define_type(L, CONNECTION, connection);
    define_type(L, STATEMENT, statement);
    luaL_newlib(L, functions);
    return 1;
}

CORE_MODULE(sqlite, open_sqlite)
