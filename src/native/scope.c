#include "native/scope.h"

#include <link.h>
#include <string.h>
#include <unistd.h>

/* The linker's name for the header of the object that this code is in. */
extern const Elf64_Ehdr __ehdr_start; // NOLINT(bugprone-reserved-identifier)

enum { SEGMENT_COUNT = 3, FIXED_TAGS = 6, HASH_HEADER_WORDS = 3 };

/* Offsets of the tables, which are their addresses too. */
typedef struct {
    size_t dynamic, symbols, hash, names, end;
} Layout;

static Layout lay_out(const Scope *scope)
{
    size_t symbol_count = (size_t)scope->hook_count + 1;
    Layout at = {.dynamic = sizeof(Elf64_Ehdr) + SEGMENT_COUNT * sizeof(Elf64_Phdr)};
    at.symbols = at.dynamic + (size_t)(scope->needed_count + FIXED_TAGS) * sizeof(Elf64_Dyn);
    at.hash = at.symbols + symbol_count * sizeof(Elf64_Sym);
    at.names = at.hash + (HASH_HEADER_WORDS + symbol_count) * sizeof(Elf64_Word);
    at.end = at.names + 1;
    for (int i = 0; i < scope->needed_count; i++) at.end += strlen(scope->needed[i]) + 1;
    for (int i = 0; i < scope->hook_count; i++) at.end += strlen(scope->hooks[i].name) + 1;
    return at;
}

static void write_headers(const Layout *at, FILE *file)
{
    Elf64_Ehdr header = __ehdr_start;
    header.e_type = ET_DYN;
    header.e_entry = header.e_shoff = header.e_shnum = header.e_shstrndx = 0;
    header.e_phoff = sizeof header;
    header.e_phnum = SEGMENT_COUNT;
    size_t dynamic_size = at->symbols - at->dynamic;
    Elf64_Phdr segments[SEGMENT_COUNT] = {
        {PT_LOAD, PF_R | PF_W, .p_filesz = at->end, .p_memsz = at->end, .p_align = (size_t)getpagesize()},
        {PT_DYNAMIC, PF_R | PF_W, at->dynamic, at->dynamic, at->dynamic, dynamic_size, dynamic_size, 8},
        /* Without this the loader makes every stack executable. */
        {.p_type = PT_GNU_STACK, .p_flags = PF_R | PF_W},
    };
    fwrite(&header, sizeof header, 1, file);
    fwrite(segments, sizeof segments, 1, file);
}

/* Returns where the next name starts among the names. */
static size_t write_dynamic(const Scope *scope, const Layout *at, FILE *file)
{
    size_t name = 1;
    for (int i = 0; i < scope->needed_count; i++) {
        fwrite(&(Elf64_Dyn){DT_NEEDED, {name}}, sizeof(Elf64_Dyn), 1, file);
        name += strlen(scope->needed[i]) + 1;
    }
    Elf64_Dyn tags[FIXED_TAGS] = {
        {DT_SYMTAB, {at->symbols}}, {DT_SYMENT, {sizeof(Elf64_Sym)}},  {DT_HASH, {at->hash}},
        {DT_STRTAB, {at->names}},   {DT_STRSZ, {at->end - at->names}}, {DT_NULL, {0}},
    };
    fwrite(tags, sizeof tags, 1, file);
    return name;
}

static void write_symbols(const Scope *scope, size_t name, FILE *file)
{
    fwrite(&(Elf64_Sym){0}, sizeof(Elf64_Sym), 1, file);
    for (int i = 0; i < scope->hook_count; i++) {
        Elf64_Sym symbol = {.st_name = (Elf64_Word)name,
                            .st_info = ELF64_ST_INFO(STB_GLOBAL, STT_FUNC),
                            .st_shndx = SHN_ABS,
                            .st_value = (uintptr_t)scope->hooks[i].address};
        fwrite(&symbol, sizeof symbol, 1, file);
        name += strlen(scope->hooks[i].name) + 1;
    }
}

/* One bucket, whose chain runs from the last symbol down to the first. */
static void write_hash(Elf64_Word last, FILE *file)
{
    Elf64_Word start[HASH_HEADER_WORDS + 1] = {1, last + 1, last, 0};
    fwrite(start, sizeof start, 1, file);
    for (Elf64_Word previous = 0; previous < last; previous++) fwrite(&previous, sizeof previous, 1, file);
}

void scope_write(const Scope *scope, FILE *file)
{
    Layout at = lay_out(scope);
    write_headers(&at, file);
    write_symbols(scope, write_dynamic(scope, &at, file), file);
    write_hash((Elf64_Word)scope->hook_count, file);
    fputc(0, file);
    for (int i = 0; i < scope->needed_count; i++) fprintf(file, "%s%c", scope->needed[i], 0);
    for (int i = 0; i < scope->hook_count; i++) fprintf(file, "%s%c", scope->hooks[i].name, 0);
}
