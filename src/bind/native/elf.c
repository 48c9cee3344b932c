/* opsh.core.elf: what a shared library's file says of its symbols, its code and its source lines. */
#include "bind/module.h"

#include <elfutils/libdw.h>
#include <fcntl.h>
#include <gelf.h>
#include <string.h>
#include <unistd.h>

static const char ELF_FILE[] = "ELF file";

typedef struct {
    Elf *elf;
    Dwarf *dwarf;
} ElfFile;

static int close_elf(lua_State *L)
{
    ElfFile *file = luaL_checkudata(L, 1, ELF_FILE);
    dwarf_end(file->dwarf);
    elf_end(file->elf);
    *file = (ElfFile){0};
    return 0;
}

/* The file is closed when the calling function ends. One that cannot be read has no sections. */
static ElfFile *push_elf(lua_State *L, const char *path)
{
    ElfFile *file = lua_newuserdatauv(L, sizeof *file, 0);
    *file = (ElfFile){0};
    luaL_setmetatable(L, ELF_FILE);
    lua_toclose(L, -1);
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0) return file;
    file->elf = elf_begin(descriptor, ELF_C_READ_MMAP, NULL);
    elf_cntl(file->elf, ELF_C_FDREAD);
    close(descriptor);
    return file;
}

/* Pops a value onto the end of a list. */
static void append(lua_State *L, int list)
{
    lua_rawseti(L, list, (lua_Integer)lua_rawlen(L, list) + 1);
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
        append(L, list);
    }
}

static int elf_symbols(lua_State *L)
{
    Elf *elf = push_elf(L, luaL_checkstring(L, 1))->elf;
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

static void push_range(lua_State *L, uint64_t start, uint64_t stop)
{
    lua_createtable(L, 0, 4);
    lua_pushinteger(L, (lua_Integer)start);
    lua_setfield(L, -2, "start");
    lua_pushinteger(L, (lua_Integer)stop);
    lua_setfield(L, -2, "stop");
}

/* Places on the stack of elf_code. */
enum { CALLEE = 2, OBJECTS = 4, REFERENCES, CALLS };
/* A call ends this far after its relocation, on x86-64 and on aarch64. */
enum { RELOCATED_BYTES = 4 };

static void append_objects(lua_State *L, Elf_Data *data)
{
    GElf_Sym symbol;
    for (int i = 1; gelf_getsym(data, i, &symbol); i++) {
        int type = GELF_ST_TYPE(symbol.st_info);
        if (!symbol.st_size || (type != STT_FUNC && type != STT_OBJECT && type != STT_GNU_IFUNC)) continue;
        push_range(L, symbol.st_value, symbol.st_value + symbol.st_size);
        append(L, OBJECTS);
    }
}

/* On x86-64 a relative address counts from the end of its instruction, and the addend makes up for that. */
static uint64_t target_of(const GElf_Rela *relocation, const GElf_Sym *symbol)
{
    if (GELF_ST_TYPE(symbol->st_info) != STT_SECTION) return symbol->st_value;
    uint64_t type = GELF_R_TYPE(relocation->r_info);
    bool is_relative = type == R_X86_64_PC32 || type == R_X86_64_PLT32;
    return symbol->st_value + (uint64_t)relocation->r_addend + (is_relative ? RELOCATED_BYTES : 0);
}

static void add_relocations(lua_State *L, Elf *elf, Elf_Data *data, const GElf_Shdr *header)
{
    GElf_Shdr patched, table;
    Elf_Scn *symbols = elf_getscn(elf, header->sh_link);
    if (!gelf_getshdr(symbols, &table) || table.sh_type != SHT_SYMTAB) return;
    if (!gelf_getshdr(elf_getscn(elf, header->sh_info), &patched) || !(patched.sh_flags & SHF_ALLOC)) return;
    GElf_Rela relocation;
    GElf_Sym symbol;
    for (int i = 0; gelf_getrela(data, i, &relocation); i++) {
        if (!gelf_getsym(elf_getdata(symbols, NULL), (int)GELF_R_SYM(relocation.r_info), &symbol)) continue;
        const char *name = elf_strptr(elf, table.sh_link, symbol.st_name);
        if (symbol.st_shndx != SHN_UNDEF) {
            lua_pushinteger(L, (lua_Integer)target_of(&relocation, &symbol));
            lua_rawseti(L, REFERENCES, (lua_Integer)relocation.r_offset);
        } else if (name && strcmp(name, lua_tostring(L, CALLEE)) == 0) {
            lua_pushinteger(L, (lua_Integer)relocation.r_offset + RELOCATED_BYTES);
            append(L, CALLS);
        }
    }
}

static int elf_code(lua_State *L)
{
    static const char *const names[] = {"objects", "references", "calls"};
    luaL_checkstring(L, CALLEE);
    lua_settop(L, CALLEE);
    Elf *elf = push_elf(L, luaL_checkstring(L, 1))->elf;
    for (int i = OBJECTS; i <= CALLS; i++) lua_newtable(L);
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section)) && gelf_getshdr(section, &header);) {
        if (header.sh_type == SHT_SYMTAB) append_objects(L, elf_getdata(section, NULL));
        if (header.sh_type == SHT_RELA) add_relocations(L, elf, elf_getdata(section, NULL), &header);
    }
    lua_newtable(L);
    for (int i = OBJECTS; i <= CALLS; i++) {
        lua_pushvalue(L, i);
        lua_setfield(L, -2, names[i - OBJECTS]);
    }
    return 1;
}

/* A row holds up to the address of the next. */
static void append_rows(lua_State *L, int list, Dwarf_Die *unit)
{
    Dwarf_Lines *lines;
    size_t count;
    if (dwarf_getsrclines(unit, &lines, &count) != 0) return;
    for (size_t i = 0; i + 1 < count; i++) {
        Dwarf_Line *row = dwarf_onesrcline(lines, i);
        Dwarf_Addr start, stop;
        bool is_end;
        int number;
        if (dwarf_lineendsequence(row, &is_end) || is_end || dwarf_lineno(row, &number) || number == 0)
            continue;
        if (dwarf_lineaddr(row, &start) || dwarf_lineaddr(dwarf_onesrcline(lines, i + 1), &stop)) continue;
        push_range(L, start, stop);
        lua_pushstring(L, dwarf_linesrc(row, NULL, NULL));
        lua_setfield(L, -2, "path");
        lua_pushinteger(L, number);
        lua_setfield(L, -2, "line");
        append(L, list);
    }
}

static int elf_lines(lua_State *L)
{
    ElfFile *file = push_elf(L, luaL_checkstring(L, 1));
    file->dwarf = file->elf ? dwarf_begin_elf(file->elf, DWARF_C_READ, NULL) : NULL;
    lua_newtable(L);
    Dwarf_Die root;
    for (Dwarf_CU *unit = NULL; dwarf_get_units(file->dwarf, unit, &unit, NULL, NULL, &root, NULL) == 0;)
        append_rows(L, lua_gettop(L), &root);
    return 1;
}

static int open_elf(lua_State *L)
{
    static const luaL_Reg functions[] = {
        {"symbols", elf_symbols}, {"code", elf_code}, {"lines", elf_lines}, {NULL, NULL}};
    elf_version(EV_CURRENT);
    luaL_newmetatable(L, ELF_FILE);
    lua_pushcfunction(L, close_elf);
    lua_setfield(L, -2, "__close");
    luaL_newlib(L, functions);
    return 1;
}

CORE_MODULE(elf, open_elf)
