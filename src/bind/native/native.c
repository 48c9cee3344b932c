/* opsh.core.native: calling the functions of users' libraries through libffi. */
#include "bind/native/native.h"

#include "base/machine.h"
#include "bind/module.h"
#include "bind/native/journal.h"
#include "bind/native/marshal.h"
#include "bind/native/types.h"
#include "bind/sandbox/guard.h"
#include "bind/value.h"
#include "native/abi.h"
#include "native/trace.h"
#include "sandbox/fp_state.h"
#include "sandbox/watch.h"

#include <dlfcn.h>
#include <locale.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* The upvalues of a bound function. One that C gave out as a pointer has that in place of a symbol. */
enum { FUNCTION = 1, LIBRARY, SYMBOL };
enum { SMALL_FRAME_WORDS = 96 };

typedef struct {
    char name[sizeof watch->native_function];
    Address address;
    int redirections; /* as when the address was looked up */
    const CType *type;
    bool is_pasted;
    char parameter_names[MAX_PARAMETERS][48];
    Convention convention;
} Function;

/* Its address is the registry key of a table with weak values: by address, the functions that C gave out. */
static const char given_out_key = 0;

lua_Integer native_entries;
NativeObserver *native_observer;

static int native_has_symbol(lua_State *L)
{
    const char *name = luaL_checkstring(L, 2);
    lua_pushboolean(L,
                    lua_isnil(L, 1) ? dlsym(RTLD_DEFAULT, name) != NULL : library_symbol(L, 1, name) != NULL);
    return 1;
}

static void enter(lua_State *L, Function *function, void **arguments, void *result)
{
    FpState before = fp_state_get();
    native_entries++;
    if (watch_counts_calls) watch_beat();
    memcpy(watch->native_function, function->name, sizeof function->name);
    /* A user's code sees the locale that it sets; opsh keeps its own. */
    locale_t own_locale = uselocale(LC_GLOBAL_LOCALE);
    pid_t caller = getpid();
    trace_separate_calls();
    guard_before_native_call();
    ffi_call(&function->convention.interface, function->address, result, arguments);
    watch_leave_if_forked(caller);
    machine_unpin();
    uselocale(own_locale);
    guard_after_native_call();
    trace_separate_calls();
    watch->native_function[0] = '\0';
    const char *change = fp_state_change(before, fp_state_get());
    if (!change) return;
    fp_state_set(before);
    raise_message(L, "%s left the floating-point control state changed: %s", function->name, change);
}

static void follow_redirection(lua_State *L, Function *function, int library, int symbol)
{
    if (lua_islightuserdata(L, symbol)) {
        function->address = (Address)handle_read(L, symbol);
        return;
    }
    if (function->redirections == library_redirections) return;
    function->address = library_symbol(L, library, lua_tostring(L, symbol));
    if (!function->address) raise_message(L, "the traced build has no function %s", function->name);
    function->redirections = library_redirections;
}

static bool gives_handle(CType *parameter)
{
    if (parameter->kind != C_POINTER) return false;
    CType *handle = ctype_target(parameter);
    if (handle->kind != C_POINTER || handle->is_const) return false;
    CKind kind = ctype_target(handle)->kind;
    return kind == C_VOID || kind == C_STRUCT || kind == C_OPAQUE;
}

/* Last parameters that give out handles may be left out. Each gets an empty list. */
static void complete_arguments(lua_State *L, const Function *function)
{
    int given = lua_gettop(L), count = (int)function->type->count;
    luaL_checkstack(L, 2 * count + LUA_MINSTACK, NULL);
    for (int i = given; i < count && gives_handle(function->type->fields[i].type); i++) lua_newtable(L);
    if (lua_gettop(L) != count)
        raise_message(L, "%s takes %d argument%s, got %d", function->name, count, count == 1 ? "" : "s",
                      given);
}

static void store_arguments(Marshal *marshal, const Function *function, char *frame)
{
    for (size_t i = 0; i < function->type->count; i++) {
        CType *type = function->type->fields[i].type;
        marshal->position = (int)i + 1;
        marshal->parameter_name = function->parameter_names[i];
        marshal->parameter_type = type;
        marshal_store(marshal, NULL, type, marshal->position, frame + function->convention.offsets[i]);
    }
}

static void push_result(lua_State *L, CType *type, const char *memory)
{
    if (type->kind == C_POINTER && ctype_target(type)->is_char) {
        lua_pushstring(L, *(const char *const *)memory);
    } else if (type->kind != C_VOID) {
        marshal_push(L, type, memory, type->spelling);
    }
}

/* The stack holds the arguments, the marshal's two lists, and then the results. */
static int call_function(lua_State *L)
{
    Function *function = lua_touserdata(L, lua_upvalueindex(FUNCTION));
    const Convention *convention = &function->convention;
    int given = lua_gettop(L), count = (int)function->type->count;
    follow_redirection(L, function, lua_upvalueindex(LIBRARY), lua_upvalueindex(SYMBOL));
    bool is_journaled = journal_begin(L, lua_upvalueindex(LIBRARY));
    complete_arguments(L, function);
    lua_settop(L, count + 2);
    Marshal marshal = {L,
                       function->name,
                       function->is_pasted,
                       .anchors = count + 1,
                       .outputs = count + 2,
                       .is_repeatable = true};
    uint64_t small_frame[SMALL_FRAME_WORDS];
    char *frame = (char *)small_frame;
    if (convention->frame_size > sizeof small_frame) {
        frame = lua_newuserdatauv(L, convention->frame_size, 0);
        append_lazily(L, marshal.anchors);
    }
    store_arguments(&marshal, function, memset(frame, 0, convention->frame_size));
    void *pieces[MAX_PIECES];
    for (unsigned i = 0; i < convention->interface.nargs; i++)
        pieces[i] = frame + convention->piece_offsets[i];
    char *result = frame + convention->result_offset;
    enter(L, function, pieces, result);
    marshal_update(&marshal);
    if (native_observer && marshal.is_repeatable)
        native_observer(L, function->address, &convention->interface, pieces, *(ffi_arg *)result);
    push_result(L, function->type->target, result);
    for (int i = given + 1; i <= count; i++) lua_rawgeti(L, i, 1);
    int result_count = lua_gettop(L) - marshal.outputs;
    if (is_journaled) journal_end(L, result_count);
    return result_count;
}

Address native_function_address(lua_State *L, int index, const CType **type)
{
    if (lua_tocfunction(L, index) != call_function) return NULL;
    for (int i = FUNCTION; i <= SYMBOL; i++) lua_getupvalue(L, index, i);
    Function *function = lua_touserdata(L, -3);
    follow_redirection(L, function, lua_gettop(L) - 1, lua_gettop(L));
    lua_pop(L, SYMBOL);
    *type = function->type;
    return function->address;
}

bool native_push_function(lua_State *L, void *address, const CType *type, const char *name)
{
    push_registry_table(L, &given_out_key, "v");
    int given_out = lua_gettop(L);
    const CType *known;
    lua_rawgetp(L, given_out, address);
    if (!native_function_address(L, lua_gettop(L), &known) || known != type) {
        Function *function = lua_newuserdatauv(L, sizeof *function, 0);
        *function = (Function){.type = type};
        Error error;
        if (!convention_prepare(&function->convention, type, &error)) {
            lua_settop(L, given_out - 1);
            return false;
        }
        snprintf(function->name, sizeof function->name, "%s", name);
        library_push_owner(L, address);
        lua_pushlightuserdata(L, address);
        lua_pushcclosure(L, call_function, SYMBOL);
        lua_pushvalue(L, -1);
        lua_rawsetp(L, given_out, address);
    }
    lua_replace(L, given_out);
    lua_settop(L, given_out);
    return true;
}

static int native_pointer_of(lua_State *L)
{
    bool is_bound = lua_tocfunction(L, 1) == call_function && lua_getupvalue(L, 1, SYMBOL);
    return is_bound && lua_islightuserdata(L, -1);
}

static int native_bind(lua_State *L)
{
    const char *name = luaL_checkstring(L, 2);
    Address address = library_symbol(L, 1, name);
    const CType *type = check_signature(L, 3);
    luaL_checktype(L, 4, LUA_TTABLE);
    bool is_pasted = lua_toboolean(L, 5);
    Function *function = lua_newuserdatauv(L, sizeof *function, 0);
    *function = (Function){.address = address, .redirections = library_redirections, .type = type};
    function->is_pasted = is_pasted;
    Error error;
    if (!convention_prepare(&function->convention, type, &error)) raise_message(L, "%s", error.message);
    if (!address) return 0;
    snprintf(function->name, sizeof function->name, "%s", name);
    for (size_t i = 0; i < type->count; i++) {
        bool is_given = lua_rawgeti(L, 4, (lua_Integer)i + 1) == LUA_TSTRING;
        snprintf(function->parameter_names[i], sizeof function->parameter_names[i], "%s",
                 is_given && !*type->fields[i].name ? lua_tostring(L, -1) : type->fields[i].name);
        lua_pop(L, 1);
    }
    lua_pushvalue(L, 1);
    lua_pushvalue(L, 2);
    lua_pushcclosure(L, call_function, SYMBOL);
    return 1;
}

static int count_entries(lua_State *L)
{
    lua_pushinteger(L, native_entries);
    return 1;
}

static void do_nothing(void)
{
}

/* The first call through libffi resolves its symbols, which would overwrite the poison on a kernel's stack.
 */
static void warm_up_libffi(void)
{
    ffi_cif interface;
    uint64_t zero = 0;
    ffi_type *types[] = {&ffi_type_pointer, &ffi_type_double};
    if (ffi_prep_cif(&interface, FFI_DEFAULT_ABI, COUNT_OF(types), &ffi_type_void, types) == FFI_OK)
        ffi_call(&interface, do_nothing, NULL, (void *[]){&zero, &zero});
}

static int open_native(lua_State *L)
{
    static const luaL_Reg functions[] = {
        {"bind", native_bind},
        {"has_symbol", native_has_symbol},
        {"pointer_of", native_pointer_of},
        {"entries", count_entries},
        {NULL, NULL},
    };
    warm_up_libffi();
    luaL_newlib(L, functions);
    return 1;
}

CORE_MODULE(native, open_native)
