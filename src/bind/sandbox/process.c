/* opsh.core.process: workers, from the parent's side and from their own. */
#include "base/clock.h"
#include "base/common.h"
#include "bind/field.h"
#include "bind/module.h"
#include "bind/value.h"
#include "sandbox/forking.h"
#include "sandbox/restart.h"
#include "sandbox/worker.h"

#include <errno.h>
#include <math.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static const char WORKER[] = "worker";
enum { MOST_WORKERS = 1024, TICK_MILLISECONDS = 10, SHOWN_OUTPUT_BYTES = 6000, EXIT_BROKEN = 70 };
enum { CHUNK_BYTES = 1 << 16 };

typedef struct {
    Worker worker;
    pid_t parent; /* a copy that a later worker inherits is not that worker's to release */
    bool is_hung_up;
    bool is_congested; /* it has not taken all that it was told */
    double tended_at;
} Handle;

/* In a worker, itself. */
static Worker self = {.channel = -1, .output = -1, .watch_file = -1};
static pid_t self_pid;

static int worker_close(lua_State *L)
{
    Handle *handle = luaL_checkudata(L, 1, WORKER);
    if (handle->parent == getpid()) worker_release(&handle->worker);
    return 0;
}

static Handle *check_open(lua_State *L, int index)
{
    Handle *handle = luaL_checkudata(L, index, WORKER);
    if (!handle->worker.watch || handle->parent != getpid()) raise_message(L, "the worker is closed");
    return handle;
}

static int process_spawn(lua_State *L)
{
    luaL_checktype(L, 1, LUA_TFUNCTION);
    double time_limit = luaL_checknumber(L, 2);
    bool may_restart = lua_toboolean(L, 3);
    Handle *handle = lua_newuserdatauv(L, sizeof *handle, 0);
    *handle = (Handle){NO_WORKER, .parent = getpid(), .tended_at = clock_seconds()};
    luaL_setmetatable(L, WORKER);
    pid_t pid = worker_start(&handle->worker, time_limit, may_restart);
    if (pid < 0) raise_message(L, "cannot start a worker process: %s", strerror(errno));
    if (pid > 0) return 1;
    if (self.channel >= 0) close(self.channel);
    self = handle->worker;
    self_pid = getpid();
    lua_pushvalue(L, 1);
    if (lua_pcall(L, 0, 0, 0) == LUA_OK) _exit(0);
    fprintf(stderr, "%s\n", lua_isstring(L, -1) ? lua_tostring(L, -1) : "unexpected error");
    _exit(EXIT_BROKEN);
}

static int process_send(lua_State *L)
{
    size_t size;
    const char *bytes = luaL_checklstring(L, 1, &size);
    if (self.channel < 0) raise_message(L, "only a worker can send");
    watch_leave_if_forked(self_pid);
    while (size > 0) {
        ssize_t written = send(self.channel, bytes, size, MSG_NOSIGNAL);
        if (written < 0 && errno != EINTR) {
            fputs("opsh: a worker cannot reach its parent; has a kernel closed a file that is not its own?\n",
                  stderr);
            _exit(EXIT_BROKEN);
        }
        bytes += max_i64(written, 0);
        size -= (size_t)max_i64(written, 0);
    }
    return 0;
}

/* Never waits, since the worker may itself be waiting to be heard. */
static int worker_tell(lua_State *L)
{
    size_t size;
    const char *bytes = luaL_checklstring(L, 2, &size);
    size_t told = (size_t)luaL_checkinteger(L, 3);
    luaL_argcheck(L, told <= size, 3, "out of range");
    Handle *handle = check_open(L, 1);
    ssize_t count = send(handle->worker.channel, bytes + told, size - told, MSG_DONTWAIT | MSG_NOSIGNAL);
    told += (size_t)max_i64(count, 0);
    handle->is_congested = told < size;
    lua_pushinteger(L, (lua_Integer)told);
    return 1;
}

static int worker_limit(lua_State *L)
{
    Worker *worker = &check_open(L, 1)->worker;
    worker->time_limit = luaL_checknumber(L, 2);
    worker->silent_seconds = 0;
    return 0;
}

static void push_whole_file(lua_State *L, int file)
{
    size_t size = (size_t)max_i64(0, lseek(file, 0, SEEK_END));
    luaL_Buffer buffer;
    char *bytes = luaL_buffinitsize(L, &buffer, size);
    luaL_pushresultsize(&buffer, (size_t)max_i64(0, pread(file, bytes, size, 0)));
}

/* Pushes the start and the end of a long output, or all of a short one; nil for none. */
static void push_output(lua_State *L, int file)
{
    char text[SHOWN_OUTPUT_BYTES];
    off_t size = lseek(file, 0, SEEK_END);
    ssize_t count = size > 0 ? pread(file, text, sizeof text, 0) : 0;
    if (count <= 0) {
        lua_pushnil(L);
    } else if (size <= SHOWN_OUTPUT_BYTES) {
        lua_pushlstring(L, text, (size_t)count);
    } else {
        enum { TAIL = SHOWN_OUTPUT_BYTES / 3, HEAD = SHOWN_OUTPUT_BYTES - TAIL };
        lua_pushlstring(L, text, HEAD);
        lua_pushfstring(L, "\n[%I bytes left out]\n", (lua_Integer)(size - SHOWN_OUTPUT_BYTES));
        lua_pushlstring(L, text, (size_t)max_i64(0, pread(file, text, TAIL, size - TAIL)));
        lua_concat(L, 3);
    }
}

static int process_output(lua_State *L)
{
    if (lua_toboolean(L, 1)) {
        push_whole_file(L, self.output);
    } else {
        push_output(L, self.output);
    }
    return 1;
}

static int process_output_size(lua_State *L)
{
    lua_pushinteger(L, max_i64(0, lseek(self.output, 0, SEEK_END)));
    return 1;
}

static int process_rewind_output(lua_State *L)
{
    off_t size = luaL_checkinteger(L, 1);
    if (lseek(self.output, 0, SEEK_END) > size && ftruncate(self.output, size) != 0)
        raise_message(L, "cannot discard a worker's output: %s", strerror(errno));
    return 0;
}

static void set_text(lua_State *L, const char *field, const char *text, size_t capacity)
{
    if (!text[0]) return;
    lua_pushlstring(L, text, strnlen(text, capacity));
    lua_setfield(L, -2, field);
}

/* A wild write may have hit the page, so nothing in it is trusted to be in range. */
static void set_frames(lua_State *L, const Watch *page)
{
    lua_newtable(L);
    for (int i = 0; i < page->frame_count && i < MAX_FRAMES; i++) {
        const Frame *frame = &page->frames[i];
        lua_newtable(L);
        set_text(L, "module", frame->module, sizeof frame->module);
        set_text(L, "symbol", frame->symbol, sizeof frame->symbol);
        set_integer_field(L, "offset", (lua_Integer)frame->offset);
        lua_rawseti(L, -2, i + 1);
    }
    lua_setfield(L, -2, "frames");
}

static int worker_ending(lua_State *L)
{
    static const char *const stop_names[] = {"", "time", "output"};
    /* Copies, because any allocation may run a finalizer that closes the worker. */
    const Worker copy = check_open(L, 1)->worker, *worker = &copy;
    const Watch page_copy = *worker->watch, *page = &page_copy;
    lua_newtable(L);
    if (WIFSIGNALED(worker->wait_status)) {
        const char *name = sigabbrev_np(WTERMSIG(worker->wait_status));
        lua_pushfstring(L, "SIG%s (%s)", name ? name : "RT", strsignal(WTERMSIG(worker->wait_status)));
        lua_setfield(L, -2, "signal");
    } else {
        set_integer_field(L, "status", WEXITSTATUS(worker->wait_status));
    }
    set_text(L, "stopped", stop_names[worker->stopped], 8);
    set_text(L, "activity", page->activity, sizeof page->activity);
    set_text(L, "native_function", page->native_function, sizeof page->native_function);
    set_text(L, "access", page->access, sizeof page->access);
    if (page->has_address) set_integer_field(L, "address", (lua_Integer)page->address);
    set_integer_field(L, "progress", page->progress);
    set_frames(L, page);
    push_output(L, worker->output);
    lua_setfield(L, -2, "printed");
    return 1;
}

/* Pushes what the worker has sent, or false if it has ended with nothing more to say. */
static bool push_news(lua_State *L, Handle *handle)
{
    /* At most one tick is counted at a time, so that a suspended run does not time out. */
    double now = clock_seconds();
    worker_tend(&handle->worker, fmin(now - handle->tended_at, 10e-3 * TICK_MILLISECONDS));
    handle->tended_at = now;
    char bytes[CHUNK_BYTES];
    ssize_t count = recv(handle->worker.channel, bytes, sizeof bytes, MSG_DONTWAIT);
    handle->is_hung_up = count == 0;
    if (count > 0) {
        lua_pushlstring(L, bytes, (size_t)count);
    } else if (!handle->worker.pid) {
        lua_pushboolean(L, false);
    }
    return count > 0 || !handle->worker.pid;
}

static int process_receive(lua_State *L)
{
    if (self.channel < 0) raise_message(L, "only a worker can receive");
    char bytes[CHUNK_BYTES];
    ssize_t count = recv(self.channel, bytes, sizeof bytes, lua_toboolean(L, 1) ? 0 : MSG_DONTWAIT);
    if (count == 0) _exit(0);
    lua_pushlstring(L, bytes, (size_t)max_i64(count, 0));
    return 1;
}

static int process_wait(lua_State *L)
{
    luaL_checktype(L, 1, LUA_TTABLE);
    int count = (int)min_i64((int64_t)lua_rawlen(L, 1), MOST_WORKERS);
    struct pollfd channels[MOST_WORKERS + 1];
    struct timespec timeout = {.tv_nsec = TICK_MILLISECONDS * 1000000L};
    for (int i = 0; i < count; i++) {
        lua_rawgeti(L, 1, i + 1);
        Handle *handle = check_open(L, -1);
        if (push_news(L, handle)) return 2;
        /* A worker closes its channel a moment before it can be waited for. */
        if (handle->is_hung_up) timeout.tv_nsec = 50000;
        channels[i] = (struct pollfd){.fd = handle->is_hung_up ? -1 : handle->worker.channel,
                                      .events = handle->is_congested ? POLLIN | POLLOUT : POLLIN};
        lua_pop(L, 1);
    }
    channels[count] = (struct pollfd){.fd = self.channel, .events = POLLIN};
    ppoll(channels, (nfds_t)count + 1, &timeout, NULL);
    return 0;
}

static int process_doing(lua_State *L)
{
    if (self.channel < 0) return 0;
    const char *activity = luaL_optstring(L, 1, "");
    lua_settop(L, 2);
    lua_pushstring(L, watch->activity[0] ? watch->activity : NULL);
    lua_pushboolean(L, watch_counts_calls);
    size_t length = strnlen(activity, sizeof watch->activity - 1);
    memcpy(watch->activity, activity, length);
    watch->activity[length] = '\0';
    watch_counts_calls = lua_toboolean(L, 2);
    watch_beat();
    watch->is_timed = length > 0;
    return 2;
}

static int process_progress(lua_State *L)
{
    watch->progress = luaL_checkinteger(L, 1);
    return 0;
}

static int process_is_worker(lua_State *L)
{
    lua_pushboolean(L, self.channel >= 0);
    return 1;
}

static int process_forbid_exit(lua_State *L)
{
    watch_alone(luaL_optstring(L, 1, NULL), (int)luaL_checkinteger(L, 2));
    return 0;
}

static int process_restart(lua_State *L)
{
    enum { MOST_WORDS = 1 << 19 };
    luaL_checktype(L, 1, LUA_TTABLE);
    size_t size;
    const char *message = luaL_checklstring(L, 2, &size);
    int count = (int)min_i64((int64_t)lua_rawlen(L, 1), MOST_WORDS);
    const char **words = lua_newuserdatauv(L, (size_t)(count + 1) * sizeof *words, 0);
    if (count < 1) raise_message(L, "there is no command to run");
    luaL_checkstack(L, count + 1, NULL);
    for (int i = 0; i < count; i++) {
        lua_rawgeti(L, 1, i + 1);
        words[i] = luaL_checkstring(L, -1);
    }
    words[count] = NULL;
    restart_program(&self, (char *const *)words, message, size);
    raise_message(L, "cannot start %s again: %s", words[0], strerror(errno));
}

static int process_resume(lua_State *L)
{
    int file = restart_resume(&self);
    if (file < 0) return 0;
    self_pid = getpid();
    push_whole_file(L, file);
    close(file);
    return 1;
}

static int process_leave(lua_State *L)
{
    if (self.channel < 0) raise_message(L, "only a worker can leave");
    _exit(lua_toboolean(L, 1) ? 0 : EXIT_BROKEN);
}

static int process_set_variable(lua_State *L)
{
    const char *name = luaL_checkstring(L, 1), *value = luaL_optstring(L, 2, NULL);
    if ((value ? setenv(name, value, 1) : unsetenv(name)) != 0)
        raise_message(L, "cannot set %s: %s", name, strerror(errno));
    return 0;
}

static int process_has_threads(lua_State *L)
{
    lua_pushboolean(L, forking_loses_threads());
    return 1;
}

static int process_has_children(lua_State *L)
{
    lua_pushboolean(L, forking_loses_children());
    return 1;
}

static int process_id(lua_State *L)
{
    lua_pushinteger(L, getpid());
    return 1;
}

static int open_process(lua_State *L)
{
    static const luaL_Reg methods[] = {
        {"__gc", worker_close},
        {"__close", worker_close},
        {"close", worker_close},
        {"ending", worker_ending},
        {"tell", worker_tell},
        {"limit", worker_limit},
        {NULL, NULL},
    };
    static const luaL_Reg functions[] = {
        {"spawn", process_spawn},
        {"wait", process_wait},
        {"send", process_send},
        {"doing", process_doing},
        {"progress", process_progress},
        {"output", process_output},
        {"output_size", process_output_size},
        {"rewind_output", process_rewind_output},
        {"is_worker", process_is_worker},
        {"forbid_exit", process_forbid_exit},
        {"restart", process_restart},
        {"resume", process_resume},
        {"receive", process_receive},
        {"leave", process_leave},
        {"set_variable", process_set_variable},
        {"has_threads", process_has_threads},
        {"has_children", process_has_children},
        {"id", process_id},
        {NULL, NULL},
    };
    module_define_class(L, WORKER, methods);
    luaL_newlib(L, functions);
    return 1;
}

CORE_MODULE(process, open_process)
