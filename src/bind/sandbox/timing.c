/* opsh.core.timing: timed loops. A loop is a function that makes so many calls, and gives the seconds of
 * each. */
#include "base/clock.h"
#include "bind/mapping.h"
#include "bind/module.h"
#include "bind/native/native.h"
#include "bind/op/descriptor.h"
#include "bind/op/error.h"
#include "bind/op/request.h"
#include "bind/value.h"
#include "timing/loads.h"
#include "timing/pages.h"
#include "timing/replay.h"

#include <string.h>
#include <sys/stat.h>

static const char PAGES[] = "timing pages";
/* Its address is the registry key of a list of all that the recorded calls point into. */
static const char anchors_key = 0;

typedef struct {
    Request request;
    Kernel *kernel;
} Planned;

static struct {
    Replay replay;
    bool is_faithful;
    bool has_result; /* the last call gave something that a later one might take, such as a handle */
} recording;

static int64_t check_calls(lua_State *L)
{
    lua_Integer calls = luaL_checkinteger(L, 1);
    luaL_argcheck(L, calls > 0, 1, "at least one call");
    return calls;
}

static int push_seconds(lua_State *L, double start, int64_t calls)
{
    lua_pushnumber(L, (clock_seconds() - start) / (double)calls);
    return 1;
}

static int loop_builtin(lua_State *L)
{
    const Planned *planned = lua_touserdata(L, lua_upvalueindex(1));
    const Call *call = &planned->request.call;
    int64_t calls = check_calls(L);
    Error error;
    double start = clock_seconds();
    for (int64_t i = 0; i < calls; i++)
        if (!planned->kernel(call, &error)) raise_op_error(L, call->op->name, &error);
    return push_seconds(L, start, calls);
}

static int timing_builtin(lua_State *L)
{
    const Operator *op = check_operator(L, 1);
    lua_settop(L, 5);
    luaL_checktype(L, 5, LUA_TTABLE);
    Planned *planned = lua_newuserdatauv(L, sizeof *planned, 0);
    planned->kernel = builtin_kernel(op, luaL_checkstring(L, 2));
    luaL_argcheck(L, planned->kernel, 2, "not a built-in kernel");
    request_read(L, op, 3, 4, &planned->request);
    request_plan(L, &planned->request);
    luaL_argcheck(L, !planned->request.on_array, 3, "a call on an array runs no kernel");
    request_adopt_outputs(L, &planned->request, 5);
    /* The tensors are all on the stack. As upvalues, after the plan, they live as long as the loop. */
    lua_rotate(L, 1, -5);
    lua_pushcclosure(L, loop_builtin, lua_gettop(L));
    return 1;
}

static int loop_lua(lua_State *L)
{
    int64_t calls = check_calls(L);
    double start = clock_seconds();
    for (int64_t i = 0; i < calls; i++) {
        for (int k = 1; k <= 4; k++) lua_pushvalue(L, lua_upvalueindex(k));
        lua_call(L, 3, 0);
    }
    return push_seconds(L, start, calls);
}

static int timing_lua(lua_State *L)
{
    luaL_checktype(L, 1, LUA_TFUNCTION);
    lua_settop(L, 4);
    lua_pushcclosure(L, loop_lua, 4);
    return 1;
}

static void record_call(lua_State *L, void (*address)(void), const ffi_cif *interface, void **arguments,
                        ffi_arg result)
{
    if (!recording.is_faithful) return;
    recording.is_faithful =
        !recording.has_result && replay_add(&recording.replay, address, interface, arguments);
    recording.has_result = interface->rtype != &ffi_type_void && result != 0;
    int count = lua_gettop(L);
    lua_rawgetp(L, LUA_REGISTRYINDEX, &anchors_key);
    for (int i = 1; i <= count; i++) {
        lua_pushvalue(L, i);
        lua_rawseti(L, -2, (lua_Integer)lua_rawlen(L, -2) + 1);
    }
    lua_pop(L, 1);
}

static int loop_replay(lua_State *L)
{
    int64_t calls = check_calls(L);
    double start = clock_seconds();
    replay_run(lua_touserdata(L, lua_upvalueindex(1)), calls);
    return push_seconds(L, start, calls);
}

static int timing_record(lua_State *L)
{
    luaL_checktype(L, 1, LUA_TFUNCTION);
    lua_newtable(L);
    lua_rawsetp(L, LUA_REGISTRYINDEX, &anchors_key);
    recording.replay.count = 0;
    recording.is_faithful = true;
    recording.has_result = false;
    native_observer = record_call;
    int status = lua_pcall(L, lua_gettop(L) - 1, 0, 0);
    native_observer = NULL;
    if (status != LUA_OK) return lua_error(L);
    if (!recording.is_faithful || recording.replay.count == 0) return 0;
    *(Replay *)lua_newuserdatauv(L, sizeof(Replay), 0) = recording.replay;
    lua_rawgetp(L, LUA_REGISTRYINDEX, &anchors_key);
    lua_pushcclosure(L, loop_replay, 2);
    lua_pushinteger(L, recording.replay.count);
    return 2;
}

static int timing_prepare_loads(lua_State *L)
{
    if (!loads_prepare()) raise_message(L, "not enough memory for the calibration loads");
    return 0;
}

static int timing_load(lua_State *L)
{
    Load load = (Load)luaL_checkoption(L, 1, NULL, load_names);
    timing_prepare_loads(L);
    lua_pushnumber(L, load_seconds(load));
    return 1;
}

static int collect_pages(lua_State *L)
{
    Pages *pages = luaL_checkudata(L, 1, PAGES);
    if (!mapping_outlives_finalizer(L)) pages_unmap(pages);
    return 0;
}

static int timing_place(lua_State *L)
{
    const Tensor *source = check_tensor(L, 1);
    lua_Integer offset = luaL_checkinteger(L, 2);
    luaL_argcheck(L, offset >= 0 && offset < 1 << 21 && offset % CACHE_LINE == 0, 2, "bad offset");
    bool is_read_only = lua_toboolean(L, 3);
    Pages *pages = push_mapping(L, sizeof *pages, PAGES);
    char *start = pages_map(pages, (size_t)offset + tensor_bytes(source));
    if (!start) raise_message(L, "not enough memory for a timed buffer of %zu bytes", tensor_bytes(source));
    Tensor *view = push_mapped_view(L, start + offset, 1);
    memcpy(view->data, source->data, tensor_bytes(source));
    view->read_only = is_read_only;
    return 1;
}

static int timing_poison(lua_State *L)
{
    const Tensor *tensor = check_tensor(L, 1);
    luaL_argcheck(L, !tensor->read_only, 1, "read-only");
    memset(tensor->data, 0xfb, tensor_bytes(tensor));
    return 1;
}

static int64_t cpu_nanoseconds(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

/* A living thread adds a link to the folder of tasks. One that has ended leaves its CPU time behind. */
static int timing_has_used_threads(lua_State *L)
{
    struct stat tasks;
    int64_t of_all = cpu_nanoseconds(CLOCK_PROCESS_CPUTIME_ID);
    bool has_helped = of_all > cpu_nanoseconds(CLOCK_THREAD_CPUTIME_ID);
    lua_pushboolean(L, has_helped || (stat("/proc/self/task", &tasks) == 0 && tasks.st_nlink > 3));
    return 1;
}

static int open_timing(lua_State *L)
{
    static const luaL_Reg functions[] = {
        {"builtin", timing_builtin},
        {"lua", timing_lua},
        {"record", timing_record},
        {"prepare_loads", timing_prepare_loads},
        {"load", timing_load},
        {"place", timing_place},
        {"poison", timing_poison},
        {"has_used_threads", timing_has_used_threads},
        {NULL, NULL},
    };
    luaL_newmetatable(L, PAGES);
    lua_pushcfunction(L, collect_pages);
    lua_setfield(L, -2, "__gc");
    luaL_newlib(L, functions);
    return 1;
}

CORE_MODULE(timing, open_timing)
