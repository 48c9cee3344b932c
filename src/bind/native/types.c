/* opsh.core.types: the functions, variables, enum constants and type names in a library's debug information.
 */
#include "bind/native/types.h"

#include "bind/module.h"
#include "bind/value.h"
#include "native/signature.h"

#include <dwarf.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char SIGNATURE[] = "C signature";
enum { MOST_NESTING = 16 };
/* Places on the stack of types_read. */
enum { FUNCTIONS = 2, CONSTANTS, NAMES };

typedef struct {
    Dwarf_Die die; /* of a function, of a variable's type, or of a pointer to either */
    bool is_pointer;
    CType *type; /* NULL until it is needed */
} Signature;

CType *check_declared_type(lua_State *L, int index)
{
    Signature *signature = luaL_checkudata(L, index, SIGNATURE);
    if (!signature->type) {
        CType *type = ctype_of(&signature->die);
        signature->type = signature->is_pointer && type->kind == C_POINTER ? ctype_target(type) : type;
    }
    return signature->type;
}

const CType *check_signature(lua_State *L, int index)
{
    const CType *type = check_declared_type(L, index);
    if (type->kind != C_FUNCTION) raise_message(L, "it is not a function");
    return type;
}

/* What is exposed under a name takes the place of what is exported under it. */
static void add_signature(lua_State *L, const char *name, const Dwarf_Die *die, bool is_pointer)
{
    if (lua_getfield(L, FUNCTIONS, name) == LUA_TNIL || is_pointer) {
        *(Signature *)lua_newuserdatauv(L, sizeof(Signature), 0) = (Signature){*die, is_pointer, NULL};
        luaL_setmetatable(L, SIGNATURE);
        lua_setfield(L, FUNCTIONS, name);
    }
    lua_pop(L, 1);
}

/* In C++ that is the mangled name. */
static const char *symbol_name(Dwarf_Die *die)
{
    Dwarf_Attribute attribute;
    const char *name = dwarf_formstring(dwarf_attr_integrate(die, DW_AT_linkage_name, &attribute));
    return name ? name : dwarf_diename(die);
}

static void add_variable(lua_State *L, Dwarf_Die *variable)
{
    Dwarf_Die type;
    const char *name = dwarf_diename(variable);
    if (!name || !die_type(variable, &type)) return;
    if (strncmp(name, POINTER_PREFIX, strlen(POINTER_PREFIX)) == 0) {
        add_signature(L, name + strlen(POINTER_PREFIX), &type, true);
    } else if (die_flag(variable, DW_AT_external) && !dwarf_hasattr(variable, DW_AT_declaration)) {
        add_signature(L, symbol_name(variable), &type, false);
    }
}

/* With -g1 a function is described with no types at all, which must not read as `void f(void)`. */
static bool has_types(Dwarf_Die *function)
{
    Dwarf_Die type, child;
    if (die_flag(function, DW_AT_prototyped) || die_type(function, &type)) return true;
    for (int end = dwarf_child(function, &child); !end; end = dwarf_siblingof(&child, &child))
        if (dwarf_tag(&child) == DW_TAG_formal_parameter && die_type(&child, &type)) return true;
    return false;
}

/* Of a function that was also inlined, the abstract description is the whole one. */
static void add_function(lua_State *L, Dwarf_Die *function)
{
    const char *name = symbol_name(function);
    bool is_whole =
        !dwarf_hasattr(function, DW_AT_declaration) && !dwarf_hasattr(function, DW_AT_abstract_origin);
    if (name && is_whole && die_flag(function, DW_AT_external) && has_types(function))
        add_signature(L, name, function, false);
}

/* A name that has two values, in two files or two scopes, gets false. */
static void add_constants(lua_State *L, Dwarf_Die *enumeration)
{
    Dwarf_Die child;
    for (int end = dwarf_child(enumeration, &child); !end; end = dwarf_siblingof(&child, &child)) {
        Dwarf_Attribute attribute;
        Dwarf_Word value;
        const char *name = dwarf_diename(&child);
        if (!name || dwarf_formudata(dwarf_attr(&child, DW_AT_const_value, &attribute), &value) != 0)
            continue;
        int known = lua_getfield(L, CONSTANTS, name);
        lua_pushinteger(L, (lua_Integer)value);
        if (known != LUA_TNIL && !lua_rawequal(L, -1, -2)) lua_pushboolean(L, false);
        lua_setfield(L, CONSTANTS, name);
        lua_settop(L, NAMES);
    }
}

static void add_children(lua_State *L, Dwarf_Die *parent, int depth)
{
    Dwarf_Die child;
    for (int end = dwarf_child(parent, &child); !end; end = dwarf_siblingof(&child, &child)) {
        int tag = dwarf_tag(&child);
        const char *name = dwarf_diename(&child);
        bool is_record = tag == DW_TAG_structure_type || tag == DW_TAG_union_type || tag == DW_TAG_class_type;
        bool is_standard = name && (strcmp(name, "std") == 0 || strncmp(name, "__", 2) == 0);
        if (tag == DW_TAG_subprogram) add_function(L, &child);
        if (tag == DW_TAG_enumeration_type) add_constants(L, &child);
        if (tag == DW_TAG_variable) add_variable(L, &child);
        if ((tag == DW_TAG_namespace || is_record) && !is_standard && depth < MOST_NESTING)
            add_children(L, &child, depth + 1);
        if (name && depth == 0 && (is_record || tag == DW_TAG_typedef || tag == DW_TAG_enumeration_type)) {
            lua_pushboolean(L, true);
            lua_setfield(L, NAMES, name);
        }
    }
}

/* Types point into the file, so it stays open, and on a list that a leak checker can see. */
static Dwarf *open_for_good(const char *path)
{
    static struct Open {
        Dwarf *dwarf;
        struct Open *next;
    } * files;
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0) return NULL;
    Dwarf *dwarf = dwarf_begin(descriptor, DWARF_C_READ);
    if (dwarf) elf_cntl(dwarf_getelf(dwarf), ELF_C_FDREAD);
    close(descriptor);
    struct Open *file = dwarf ? malloc(sizeof *file) : NULL;
    if (file) {
        *file = (struct Open){dwarf, files};
        files = file;
    }
    return dwarf;
}

static int types_read(lua_State *L)
{
    Dwarf *dwarf = open_for_good(luaL_checkstring(L, 1));
    lua_settop(L, 1);
    for (int i = FUNCTIONS; i <= NAMES; i++) lua_newtable(L);
    Dwarf_Die root;
    for (Dwarf_CU *unit = NULL; dwarf_get_units(dwarf, unit, &unit, NULL, NULL, &root, NULL) == 0;) {
        /* The assembler describes functions too, but knows nothing of their types. */
        if (dwarf_srclang(&root) != DW_LANG_Mips_Assembler) add_children(L, &root, 0);
    }
    return 3;
}

static int types_contradiction(lua_State *L)
{
    Error error;
    bool agrees = signature_agrees(check_signature(L, 1), check_signature(L, 2), &error);
    lua_pushstring(L, agrees ? NULL : error.message);
    return 1;
}

static int open_types(lua_State *L)
{
    static const luaL_Reg functions[] = {
        {"read", types_read}, {"contradiction", types_contradiction}, {NULL, NULL}};
    luaL_newmetatable(L, SIGNATURE);
    luaL_newlib(L, functions);
    return 1;
}

CORE_MODULE(types, open_types)
