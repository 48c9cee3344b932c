/* opsh.core.loader: the dynamic loader, and what a shared library's file says of it. The policy is in
 * opsh.native.loader. */
#include "bind/native/loader.h"

#include "bind/module.h"
#include "bind/native/native.h"
#include "bind/value.h"
#include "native/heap.h"
#include "sandbox/fp_state.h"
#include "sandbox/watch.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <gelf.h>
#include <gnu/lib-names.h>
#include <link.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

static const char LIBRARY[] = "library handle", ELF_FILE[] = "ELF file";

static struct link_map *link_map_of(void *handle)
{
    struct link_map *map = NULL;
    dlinfo(handle, RTLD_DI_LINKMAP, (void *)&map);
    return map;
}

/* dlsym goes on to a library's dependencies. The C library hands some functions over to the kernel's vDSO. */
Address library_symbol(lua_State *L, int index, const char *name)
{
    void *handle = *(void **)luaL_checkudata(L, index, LIBRARY), *address = dlsym(handle, name), *owner;
    Dl_info found;
    if (!address || !dladdr1(address, &found, &owner, RTLD_DL_LINKMAP)) return NULL;
    bool is_own = owner == link_map_of(handle) || (uintptr_t)found.dli_fbase == getauxval(AT_SYSINFO_EHDR);
    return is_own ? (Address)address : NULL;
}

char *library_base(lua_State *L, int index)
{
    return (char *)link_map_of(*(void **)luaL_checkudata(L, index, LIBRARY))->l_addr;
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
    *library = dlmopen(space, scope, RTLD_NOW | RTLD_LOCAL | RTLD_DEEPBIND);
    watch_leave_if_forked(caller);
    const char *change = fp_state_change(before, fp_state_get());
    fp_state_set(before);
    if (*library && dlinfo(*library, RTLD_DI_LMID, &space) == 0)
        *library = dlmopen(space, path, RTLD_NOW | RTLD_NOLOAD);
    if (*library) {
        luaL_setmetatable(L, LIBRARY);
    } else {
        lua_pushnil(L);
    }
    lua_pushstring(L, *library ? change : dlerror());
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
    return write_scope(L, luaL_checkstring(L, 1),
                       &(Scope){.hooks = heap_hooks, .hook_count = HEAP_HOOK_COUNT});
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

static int close_elf(lua_State *L)
{
    Elf **elf = luaL_checkudata(L, 1, ELF_FILE);
    elf_end(*elf);
    *elf = NULL;
    return 0;
}

/* The file is closed when the calling function ends. NULL if it cannot be read. */
static Elf *push_elf(lua_State *L, const char *path)
{
    Elf **elf = lua_newuserdatauv(L, sizeof(Elf *), 0);
    *elf = NULL;
    luaL_setmetatable(L, ELF_FILE);
    lua_toclose(L, -1);
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0) return NULL;
    *elf = elf_begin(descriptor, ELF_C_READ_MMAP, NULL);
    elf_cntl(*elf, ELF_C_FDREAD);
    close(descriptor);
    return *elf;
}

static const char *symbol_kind(const GElf_Sym *symbol)
{
    int type = GELF_ST_TYPE(symbol->st_info);
    if (symbol->st_shndx == SHN_UNDEF) return "import";
    if (GELF_ST_BIND(symbol->st_info) == STB_GNU_UNIQUE) return "unique";
    return type == STT_FUNC || type == STT_GNU_IFUNC || type == STT_NOTYPE ? "function" : "data";
}

static void set_symbols(lua_State *L, int table, Elf *elf, Elf_Data *data, size_t names)
{
    GElf_Sym symbol;
    for (int i = 1; gelf_getsym(data, i, &symbol); i++) {
        const char *name = elf_strptr(elf, names, symbol.st_name);
        if (!name || !name[0]) continue;
        lua_pushstring(L, symbol_kind(&symbol));
        lua_setfield(L, table, name);
    }
}

static void append_needed(lua_State *L, int list, Elf *elf, Elf_Data *data, size_t names)
{
    GElf_Dyn tag;
    for (int i = 0; gelf_getdyn(data, i, &tag); i++) {
        if (tag.d_tag != DT_NEEDED) continue;
        lua_pushstring(L, elf_strptr(elf, names, tag.d_un.d_val));
        lua_rawseti(L, list, (lua_Integer)lua_rawlen(L, list) + 1);
    }
}

static int loader_symbols(lua_State *L)
{
    Elf *elf = push_elf(L, luaL_checkstring(L, 1));
    lua_newtable(L);
    lua_newtable(L);
    int needed = lua_gettop(L);
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section)) && gelf_getshdr(section, &header);) {
        if (header.sh_type == SHT_DYNSYM)
            set_symbols(L, needed - 1, elf, elf_getdata(section, NULL), header.sh_link);
        if (header.sh_type == SHT_DYNAMIC)
            append_needed(L, needed, elf, elf_getdata(section, NULL), header.sh_link);
    }
    return 2;
}

static int open_loader(lua_State *L)
{
    static const luaL_Reg functions[] = {
        {"open", loader_open},
        {"write_scope", loader_write_scope},
        {"write_hooks", loader_write_hooks},
        {"global_scope", loader_global_scope},
        {"interpreter", loader_interpreter},
        {"symbols", loader_symbols},
        {NULL, NULL},
    };
    elf_version(EV_CURRENT);
    luaL_newmetatable(L, LIBRARY);
    luaL_newmetatable(L, ELF_FILE);
    lua_pushcfunction(L, close_elf);
    lua_setfield(L, -2, "__close");
    luaL_newlib(L, functions);
    return 1;
}

CORE_MODULE(loader, open_loader)
