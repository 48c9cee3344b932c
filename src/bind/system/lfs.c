/* opsh.core.lfs: the few calls on folders and names that Lua lacks. They answer as LuaFileSystem's do, which
 * few systems let a program link to. */
#include "bind/field.h"
#include "bind/module.h"
#include "bind/system/file.h"

#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *kind_of(mode_t mode)
{
    switch (mode & S_IFMT) {
    case S_IFREG: return "file";
    case S_IFDIR: return "directory";
    case S_IFLNK: return "link";
    case S_IFSOCK: return "socket";
    case S_IFIFO: return "named pipe";
    case S_IFCHR: return "char device";
    default: return "block device";
    }
}

static int push_attributes(lua_State *L, int look(const char *, struct stat *))
{
    const char *path = check_path(L, 1), *field = luaL_optstring(L, 2, NULL);
    struct stat about;
    if (look(path, &about) != 0) return luaL_fileresult(L, false, path);
    lua_createtable(L, 0, 6);
    lua_pushstring(L, kind_of(about.st_mode));
    lua_setfield(L, -2, "mode");
    set_integer_field(L, "dev", (lua_Integer)about.st_dev);
    set_integer_field(L, "ino", (lua_Integer)about.st_ino);
    set_integer_field(L, "size", about.st_size);
    set_integer_field(L, "modification", about.st_mtime);
    set_integer_field(L, "change", about.st_ctime);
    if (field) luaL_argcheck(L, lua_getfield(L, -1, field) != LUA_TNIL, 2, "no such attribute");
    return 1;
}

static int lfs_attributes(lua_State *L)
{
    return push_attributes(L, stat);
}

static int lfs_symlinkattributes(lua_State *L)
{
    return push_attributes(L, lstat);
}

static int lfs_chdir(lua_State *L)
{
    const char *path = check_path(L, 1);
    return luaL_fileresult(L, chdir(path) == 0, path);
}

static int lfs_mkdir(lua_State *L)
{
    return luaL_fileresult(L, mkdir(check_path(L, 1), S_IRWXU | S_IRWXG | S_IROTH | S_IXOTH) == 0, NULL);
}

static int lfs_currentdir(lua_State *L)
{
    char path[PATH_MAX];
    if (!getcwd(path, sizeof path)) return luaL_fileresult(L, false, ".");
    lua_pushstring(L, path);
    return 1;
}

static int lfs_realpath(lua_State *L)
{
    const char *path = check_path(L, 1);
    char resolved[PATH_MAX];
    if (!realpath(path, resolved)) return luaL_fileresult(L, false, path);
    lua_pushstring(L, resolved);
    return 1;
}

/* Its address tags the box, which is the iterator's upvalue, and the argument of __gc. */
static const char folder_tag = 0;

typedef struct {
    const char *tag;
    DIR *stream;
} Folder;

static Folder *check_folder(lua_State *L, int index)
{
    Folder *folder = lua_touserdata(L, index);
    if (!folder || lua_rawlen(L, index) != sizeof *folder || folder->tag != &folder_tag)
        raise_message(L, "expected an open folder");
    return folder;
}

static void close_folder(Folder *folder)
{
    if (folder->stream) closedir(folder->stream);
    folder->stream = NULL;
}

static int collect_folder(lua_State *L)
{
    close_folder(check_folder(L, 1));
    return 0;
}

/* A failed read must not pass for the end, which would leave specs out of a run. */
static int next_name(lua_State *L)
{
    Folder *folder = check_folder(L, lua_upvalueindex(1));
    errno = 0;
    const struct dirent *entry = folder->stream ? readdir(folder->stream) : NULL;
    if (!entry && errno) raise_message(L, "cannot read a folder: %s", strerror(errno));
    if (!entry) close_folder(folder);
    lua_pushstring(L, entry ? entry->d_name : NULL);
    return 1;
}

static int lfs_dir(lua_State *L)
{
    const char *path = check_path(L, 1);
    Folder *folder = lua_newuserdatauv(L, sizeof *folder, 0);
    *folder = (Folder){.tag = &folder_tag};
    lua_createtable(L, 0, 1);
    lua_pushcfunction(L, collect_folder);
    lua_setfield(L, -2, "__gc");
    lua_setmetatable(L, -2);
    folder->stream = opendir(path);
    if (!folder->stream) return luaL_error(L, "cannot open %s: %s", path, strerror(errno));
    lua_pushcclosure(L, next_name, 1);
    return 1;
}

static int open_lfs(lua_State *L)
{
    static const luaL_Reg functions[] = {
        {"attributes", lfs_attributes},
        {"symlinkattributes", lfs_symlinkattributes},
        {"chdir", lfs_chdir},
        {"mkdir", lfs_mkdir},
        {"currentdir", lfs_currentdir},
        {"realpath", lfs_realpath},
        {"dir", lfs_dir},
        {NULL, NULL},
    };
    luaL_newlib(L, functions);
    return 1;
}

CORE_MODULE(lfs, open_lfs)
