/* opsh.core.loader: the dynamic loader, and what a shared library's file says of it. The policy is in
 * opsh.native.loader. */
#include "bind/native/loader.h"

#include "base/blocks.h"
#include "base/machine.h"
#include "bind/module.h"
#include "bind/native/marshal.h"
#include "bind/native/native.h"
#include "bind/native/types.h"
#include "bind/value.h"
#include "native/heap.h"
#include "native/threads.h"
#include "native/trace.h"
#include "sandbox/fp_state.h"
#include "sandbox/watch.h"

#include <dlfcn.h>
#include <errno.h>
#include <gnu/lib-names.h>
#include <link.h>
#include <string.h>
#include <sys/auxv.h>

static const char LIBRARY[] = "library handle";

/* Its address is the registry key of a table of libraries, by their link maps. */
static const char owners_key = 0;

int library_redirections;

static struct link_map *link_map_of(void *handle)
{
    struct link_map *map = NULL;
    dlinfo(handle, RTLD_DI_LINKMAP, (void *)&map);
    return map;
}

/* dlsym goes on to a library's dependencies. The C library hands some functions over to the kernel's vDSO. */
static void *own_symbol(void *handle, const char *name)
{
    void *address = dlsym(handle, name), *owner;
    Dl_info found;
    if (!address || !dladdr1(address, &found, &owner, RTLD_DL_LINKMAP)) return NULL;
    bool is_own = owner == link_map_of(handle) || (uintptr_t)found.dli_fbase == getauxval(AT_SYSINFO_EHDR);
    return is_own ? address : NULL;
}

Address library_symbol(lua_State *L, int index, const char *name)
{
    void *handle = *(void **)luaL_checkudata(L, index, LIBRARY);
    const Address *exposed = own_symbol(handle, lua_pushfstring(L, POINTER_PREFIX "%s", name));
    lua_pop(L, 1);
    return exposed ? *exposed : (Address)own_symbol(handle, name);
}

void library_push_owner(lua_State *L, void *address)
{
    void *owner = NULL;
    Dl_info found;
    dladdr1(address, &found, &owner, RTLD_DL_LINKMAP);
    push_registry_table(L, &owners_key, NULL);
    lua_rawgetp(L, -1, owner);
    lua_remove(L, -2);
}

uintptr_t library_base(lua_State *L, int index)
{
    return link_map_of(*(void **)luaL_checkudata(L, index, LIBRARY))->l_addr;
}

/* dlmopen, because a sanitizer's dlopen refuses to bind deeply. It fears that its allocator would be
 * bypassed, which the scope prevents. */
static int loader_open(lua_State *L)
{
    const char *scope = luaL_checkstring(L, 1), *path = luaL_checkstring(L, 2);
    Lmid_t space = lua_toboolean(L, 3) ? LM_ID_NEWLM : LM_ID_BASE;
    void **library = lua_newuserdatauv(L, sizeof *library, 0);
    FpState before = fp_state_get();
    native_entries++;
    pid_t caller = getpid();
    errno = 0;
    *library = dlmopen(space, scope, RTLD_NOW | RTLD_LOCAL | RTLD_DEEPBIND);
    bool is_out_of_memory = !*library && errno == ENOMEM; /* which dlerror does not mention */
    if (is_out_of_memory) memory_shortages++;
    watch_leave_if_forked(caller);
    machine_unpin();
    const char *change = fp_state_change(before, fp_state_get());
    fp_state_set(before);
    if (*library && dlinfo(*library, RTLD_DI_LMID, &space) == 0)
        *library = dlmopen(space, path, RTLD_NOW | RTLD_NOLOAD);
    if (*library) {
        luaL_setmetatable(L, LIBRARY);
        push_registry_table(L, &owners_key, NULL);
        lua_pushvalue(L, -2);
        lua_rawsetp(L, -2, link_map_of(*library));
        lua_pop(L, 1);
    } else {
        lua_pushnil(L);
    }
    lua_pushstring(L, *library ? change : is_out_of_memory ? "not enough memory" : dlerror());
    return 2;
}

static int write_scope(lua_State *L, const char *path, const Scope *scope)
{
    FILE *file = fopen(path, "wbe");
    if (file) scope_write(scope, file);
    bool has_failed = !file || ferror(file);
    if ((file && fclose(file) != 0) || has_failed) raise_message(L, "%s: %s", path, strerror(errno));
    return 0;
}

static int loader_write_scope(lua_State *L)
{
    const char *path = luaL_checkstring(L, 1);
    int count = lua_gettop(L) - 1;
    const char **needed = lua_newuserdatauv(L, (size_t)count * sizeof *needed, 0);
    for (int i = 0; i < count; i++) needed[i] = luaL_checkstring(L, i + 2);
    return write_scope(L, path, &(Scope){.needed = needed, .needed_count = count});
}

static int loader_write_hooks(lua_State *L)
{
    Hook hooks[TRACE_HOOK_COUNT + MOST_HEAP_HOOKS + 1];
    memcpy(hooks, trace_hooks, sizeof trace_hooks);
    int count = TRACE_HOOK_COUNT + heap_hooks(hooks + TRACE_HOOK_COUNT);
    hooks[count++] = thread_hook;
    return write_scope(L, luaL_checkstring(L, 1), &(Scope){.hooks = hooks, .hook_count = count});
}

/* The loader's list starts with the program, the preloaded libraries and the program's own, in search order.
 */
static int loader_global_scope(lua_State *L)
{
    struct link_map *libc = link_map_of(dlopen(LIBC_SO, RTLD_LAZY | RTLD_NOLOAD)), *map = libc;
    while (map->l_prev) map = map->l_prev;
    lua_newtable(L);
    for (; map != libc->l_next; map = map->l_next) {
        if (!strchr(map->l_name, '/')) continue;
        lua_pushstring(L, map->l_name);
        lua_rawseti(L, -2, (lua_Integer)lua_rawlen(L, -2) + 1);
    }
    return 1;
}

static int loader_interpreter(lua_State *L)
{
    lua_pushstring(L, link_map_of(dlopen(LD_SO, RTLD_LAZY | RTLD_NOLOAD))->l_name);
    return 1;
}

static int loader_redirect(lua_State *L)
{
    void **library = luaL_checkudata(L, 1, LIBRARY);
    *library = *(void **)luaL_checkudata(L, 2, LIBRARY);
    library_redirections++;
    return 0;
}

static int open_loader(lua_State *L)
{
    static const luaL_Reg functions[] = {
        {"open", loader_open},
        {"write_scope", loader_write_scope},
        {"write_hooks", loader_write_hooks},
        {"global_scope", loader_global_scope},
        {"interpreter", loader_interpreter},
        {"redirect", loader_redirect},
        {NULL, NULL},
    };
    luaL_newmetatable(L, LIBRARY);
    luaL_newlib(L, functions);
    return 1;
}

CORE_MODULE(loader, open_loader)
