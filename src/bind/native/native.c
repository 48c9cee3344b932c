/* opsh.core.native: loading users' libraries and calling their functions through libffi. */
#include "bind/native/native.h"

#include "bind/module.h"
#include "bind/native/journal.h"
#include "bind/native/loader.h"
#include "bind/sandbox/guard.h"
#include "bind/sandbox/strided.h"
#include "bind/scalar.h"
#include "bind/value.h"
#include "native/trace.h"
#include "sandbox/fp_state.h"
#include "sandbox/watch.h"
#include "tensor/noise.h"

#include <dlfcn.h>
#include <locale.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { MAX_PARAMETERS = 40 };

typedef enum { PASS_NOTHING, PASS_VALUE, PASS_POINTER, PASS_STRING } Passing;

typedef struct {
    char name[48];
    char type[64]; /* as the prototype spells it */
    Passing passing;
    bool is_const;
    DTypeSet dtypes; /* what a pointer may point to */
    DType dtype;     /* of a value, or of the elements that a Lua list becomes */
} Parameter;

typedef struct {
    char name[sizeof watch->native_function];
    Address address;
    int redirections; /* as when the address was looked up */
    ffi_cif interface;
    ffi_type *types[MAX_PARAMETERS];
    int count;
    Parameter result, parameters[MAX_PARAMETERS];
} Function;

typedef union {
    void *pointer;
    ffi_arg word;
    double real;
} Argument;

lua_Integer native_entries;
NativeObserver *native_observer;

static int native_has_symbol(lua_State *L)
{
    const char *name = luaL_checkstring(L, 2);
    lua_pushboolean(L,
                    lua_isnil(L, 1) ? dlsym(RTLD_DEFAULT, name) != NULL : library_symbol(L, 1, name) != NULL);
    return 1;
}

static _Noreturn void refuse(lua_State *L, const Function *function, int position, const char *problem)
{
    const Parameter *parameter = &function->parameters[position - 1];
    raise_message(L, "%s: argument %d (%s%s%s) %s", function->name, position, parameter->type,
                  parameter->name[0] && parameter->type[strlen(parameter->type) - 1] != '*' ? " " : "",
                  parameter->name, problem);
}

static _Noreturn void refuse_value(lua_State *L, const Function *function, int position, const char *wanted,
                                   int index)
{
    refuse(L, function, position, lua_pushfstring(L, "must be %s, got %s", wanted, describe_value(L, index)));
}

static void store_number(lua_State *L, const Function *function, int position, int index, void *data,
                         int64_t element)
{
    DType dtype = function->parameters[position - 1].dtype;
    Scalar value;
    if (to_scalar(L, index, &value) && scalar_store(value, dtype, data, element)) return;
    index = lua_absindex(L, index);
    refuse_value(L, function, position, lua_pushfstring(L, "a number that fits %s", dtype_name(dtype)),
                 index);
}

/* Replaces the list with a tensor. */
static void convert_list(lua_State *L, const Function *function, int position)
{
    const Parameter *parameter = &function->parameters[position - 1];
    if (!parameter->is_const || parameter->dtypes == ALL_DTYPES)
        refuse(L, function, position, "must be a tensor: a list serves only a const pointer to numbers");
    Tensor *list = push_tensor(L, parameter->dtype, &(Shape){1, {(int64_t)lua_rawlen(L, position)}});
    for (int64_t i = 0; i < list->numel; i++) {
        lua_rawgeti(L, position, i + 1);
        store_number(L, function, position, -1, list->data, i);
        lua_pop(L, 1);
    }
    lua_replace(L, position);
}

static void *read_pointer(lua_State *L, const Function *function, int position)
{
    const Parameter *parameter = &function->parameters[position - 1];
    if (lua_isnil(L, position)) return NULL;
    if (lua_islightuserdata(L, position) && parameter->dtypes == ALL_DTYPES) return handle_read(L, position);
    if (lua_type(L, position) == LUA_TSTRING && parameter->passing == PASS_STRING)
        return (void *)lua_tostring(L, position);
    if (lua_istable(L, position)) convert_list(L, function, position);
    const Tensor *tensor = to_buffer(L, position);
    if (!tensor) refuse_value(L, function, position, "a tensor", position);
    if (!(parameter->dtypes & DTYPE_BIT(tensor->dtype)))
        refuse(L, function, position,
               lua_pushfstring(L, "must be a tensor of %s, got %s", dtype_set_text(parameter->dtypes).text,
                               dtype_name(tensor->dtype)));
    char name[64];
    snprintf(name, sizeof name, "argument %d%s%.40s", position, parameter->name[0] ? ", " : "",
             parameter->name);
    return guard_lend(L, position, name, parameter->is_const);
}

static int push_result(lua_State *L, const Parameter *result, const Argument *value)
{
    if (result->passing == PASS_NOTHING) return 0;
    if (result->passing == PASS_VALUE) {
        push_scalar(L, scalar_load(result->dtype, value, 0));
    } else if (result->passing == PASS_STRING || !value->pointer) {
        lua_pushstring(L, value->pointer);
    } else {
        handle_push(L, value->pointer);
    }
    return 1;
}

static void enter(lua_State *L, Function *function, void **arguments, Argument *result)
{
    FpState before = fp_state_get();
    native_entries++;
    noise_note_escape();
    if (watch_is_patient) watch_beat();
    memcpy(watch->native_function, function->name, sizeof function->name);
    /* A user's code sees the locale that it sets; opsh keeps its own. */
    locale_t own_locale = uselocale(LC_GLOBAL_LOCALE);
    pid_t caller = getpid();
    trace_separate_calls();
    guard_before_native_call();
    ffi_call(&function->interface, function->address, result, arguments);
    watch_leave_if_forked(caller);
    uselocale(own_locale);
    guard_after_native_call();
    trace_separate_calls();
    watch->native_function[0] = '\0';
    const char *change = fp_state_change(before, fp_state_get());
    if (!change) return;
    fp_state_set(before);
    raise_message(L, "%s left the floating-point control state changed: %s", function->name, change);
}

static int call_function(lua_State *L)
{
    Function *function = lua_touserdata(L, lua_upvalueindex(1));
    if (lua_gettop(L) != function->count)
        raise_message(L, "%s takes %d argument%s, got %d", function->name, function->count,
                      function->count == 1 ? "" : "s", lua_gettop(L));
    if (function->redirections != library_redirections) {
        function->address = library_symbol(L, lua_upvalueindex(2), function->name);
        function->redirections = library_redirections;
    }
    bool is_journaled = journal_begin(L, lua_upvalueindex(2));
    Argument values[MAX_PARAMETERS], result = {0};
    void *arguments[MAX_PARAMETERS];
    for (int i = 0; i < function->count; i++) {
        arguments[i] = &values[i];
        if (function->parameters[i].passing == PASS_VALUE) {
            store_number(L, function, i + 1, i + 1, &values[i], 0);
        } else {
            values[i].pointer = read_pointer(L, function, i + 1);
        }
    }
    enter(L, function, arguments, &result);
    if (native_observer) native_observer(L, function->address, &function->interface, arguments, result.word);
    int count = push_result(L, &function->result, &result);
    if (is_journaled) journal_end(L, count);
    return count;
}

static void read_text(lua_State *L, const char *field, char *text, size_t size)
{
    lua_getfield(L, -1, field);
    snprintf(text, size, "%s", luaL_optstring(L, -1, ""));
    lua_pop(L, 1);
}

/* Reads the table on top, and pops it. */
static ffi_type *read_parameter(lua_State *L, Parameter *parameter)
{
    static const char *const passings[] = {"nothing", "value", "pointer", "string", NULL};
    static ffi_type *const value_types[DTYPE_COUNT] = {
        &ffi_type_uint8,
        &ffi_type_uint8,
        &ffi_type_uint16,
        &ffi_type_uint32,
        &ffi_type_uint64,
        &ffi_type_sint8,
        &ffi_type_sint16,
        &ffi_type_sint32,
        &ffi_type_sint64,
        [DTYPE_FLOAT32] = &ffi_type_float,
        [DTYPE_FLOAT64] = &ffi_type_double,
    };
    read_text(L, "name", parameter->name, sizeof parameter->name);
    read_text(L, "type", parameter->type, sizeof parameter->type);
    lua_getfield(L, -1, "passing");
    parameter->passing = (Passing)luaL_checkoption(L, -1, NULL, passings);
    lua_getfield(L, -2, "const");
    parameter->is_const = lua_toboolean(L, -1);
    lua_getfield(L, -3, "dtypes");
    for (lua_Integer i = luaL_len(L, -1); i > 0; i--) {
        lua_geti(L, -1, i);
        parameter->dtype = check_dtype(L, -1);
        parameter->dtypes |= DTYPE_BIT(parameter->dtype);
        lua_pop(L, 1);
    }
    lua_pop(L, 4);
    if (!parameter->dtypes) parameter->dtypes = ALL_DTYPES;
    if (parameter->passing == PASS_VALUE) return value_types[parameter->dtype];
    return parameter->passing == PASS_NOTHING ? &ffi_type_void : &ffi_type_pointer;
}

static int native_bind(lua_State *L)
{
    const char *name = luaL_checkstring(L, 2);
    lua_Integer count = luaL_len(L, 4);
    luaL_argcheck(L, count >= 0, 4, "its length is negative");
    if (count > MAX_PARAMETERS) raise_message(L, "%s has more than %d parameters", name, MAX_PARAMETERS);
    Function *function = lua_newuserdatauv(L, sizeof *function, 0);
    *function = (Function){.address = library_symbol(L, 1, name), .count = (int)count};
    if (!function->address) return 0;
    snprintf(function->name, sizeof function->name, "%s", name);
    lua_pushvalue(L, 3);
    ffi_type *result = read_parameter(L, &function->result);
    for (int i = 0; i < count; i++) {
        lua_geti(L, 4, i + 1);
        function->types[i] = read_parameter(L, &function->parameters[i]);
    }
    if (ffi_prep_cif(&function->interface, FFI_DEFAULT_ABI, (unsigned)count, result, function->types) !=
        FFI_OK)
        raise_message(L, "libffi cannot call %s", name);
    lua_pushvalue(L, 1);
    lua_pushcclosure(L, call_function, 2);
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
    Argument zero = {0};
    ffi_type *types[] = {&ffi_type_pointer, &ffi_type_double};
    if (ffi_prep_cif(&interface, FFI_DEFAULT_ABI, COUNT_OF(types), &ffi_type_void, types) == FFI_OK)
        ffi_call(&interface, do_nothing, NULL, (void *[]){&zero, &zero});
}

static int open_native(lua_State *L)
{
    static const luaL_Reg functions[] = {
        {"bind", native_bind},
        {"has_symbol", native_has_symbol},
        {"entries", count_entries},
        {NULL, NULL},
    };
    warm_up_libffi();
    luaL_newlib(L, functions);
    return 1;
}

CORE_MODULE(native, open_native)
