/* opsh.core.guard */
#include "bind/sandbox/guard.h"

#include "base/bulk.h"
#include "bind/mapping.h"
#include "bind/module.h"
#include "bind/sandbox/strided.h"
#include "native/heap.h"
#include "native/threads.h"
#include "sandbox/guard.h"
#include "sandbox/openmp.h"

#include <stdio.h>
#include <string.h>

static const char ARENA[] = "guard arena";
/* Its address is the registry key of a table: the arenas from 1 up, and what buffer i copies at -(i + 1). */
static const char anchors_key = 0;
/* Likewise, of a table with weak keys: the alignment of each scratch tensor made outside a guarded call. */
static const char alignments_key = 0;
enum { MOST_LENT = 64, POISONED_STACK_BYTES = 1 << 15, MOST_OVERREAD = 1 << 20 };
/* From this size, protecting an input is quicker than comparing it afterwards. */
enum { PROTECTED_BYTES = 1 << 20 };
enum { NAN_POISON = 0xff, WIDEST_SCALAR = 8 };

typedef enum { ROLE_INPUT, ROLE_OUTPUT, ROLE_SCRATCH, ROLE_LENT_CONST, ROLE_LENT } Role;

/* How a buffer is to be stored. */
typedef struct {
    const char *name;
    Role role;
    DType dtype;
    Shape shape;
    size_t alignment, overread;
    const Strides *strides; /* NULL if dense */
    bool has_values;
} Storage;

/* Poisoning scratch would be timed with the kernel. */
static bool is_timing;
/* What guarded C calls have allocated, less what they have freed. */
static int64_t kept_bytes;

static struct {
    bool is_open;
    Placement placement;
    size_t alignment;
    unsigned char poison;
    int misaligned; /* the one buffer that is misaligned, or -1 for all */
    bool pauses_threads;
    int lent_count, scratch_count;
    Role roles[MAX_GUARDED];
    const Tensor *originals[MAX_GUARDED];
} call;

static int arena_collect(lua_State *L)
{
    Arena *arena = luaL_checkudata(L, 1, ARENA);
    if (!mapping_outlives_finalizer(L)) arena_unmap(arena);
    return 0;
}

/* A finalizer may run at any allocation, and so halfway through another change to the call. */
static void refuse_finalizer(lua_State *L)
{
    if (lua_gc(L, LUA_GCISRUNNING) < 0) raise_message(L, "a finalizer cannot run a guarded kernel");
}

/* Inputs have arenas of their own, so a writable tensor that outlives its call is never protected. So has
 * scratch, which a kernel may keep for its next call. */
static int arena_place(int number, Role role)
{
    return 3 * number + (role == ROLE_INPUT ? 1 : role == ROLE_SCRATCH ? 2 : 3);
}

/* Pushes the next buffer's arena, replacing it if it is too small. Tensors that point into the old one keep
 * it alive. */
static Arena *push_arena(lua_State *L, int anchors, Role role, size_t capacity)
{
    int place = arena_place(guarded_count, role);
    lua_rawgeti(L, anchors, place);
    Arena *arena = lua_touserdata(L, -1);
    if (arena && arena->capacity >= capacity) return arena;
    lua_pop(L, 1);
    arena = push_mapping(L, sizeof *arena, ARENA);
    /* Room to grow. It is not free, since buffers are placed at both ends. */
    if (!arena_map(arena, capacity + capacity / 4 + (1 << 20)))
        raise_message(L, "not enough memory for a guarded buffer of %zu bytes", capacity);
    lua_pushvalue(L, -1);
    lua_rawseti(L, anchors, place);
    return arena;
}

static Shape stored_shape(const Storage *storage)
{
    return storage->strides ? (Shape){1, {strides_span(storage->strides)}} : storage->shape;
}

/* Adds a buffer to the call, and pushes its arena. The value at `original` lives as long as the call. */
static GuardedBuffer *push_buffer(lua_State *L, int original, const Storage *storage)
{
    int item_size = dtype_size(storage->dtype), number = guarded_count;
    size_t alignment = (size_t)max_i64(item_size, (int64_t)storage->alignment);
    Shape shape = stored_shape(storage);
    GuardedBuffer *buffer = &guarded_buffers[number];
    *buffer = (GuardedBuffer){.bytes = (size_t)(shape_numel(&shape) * item_size),
                              .overread = storage->overread,
                              .item_size = item_size,
                              .is_strided = storage->strides != NULL};
    /* Were all poisons alike, a kernel could copy an input's padding over an output's unseen. */
    buffer->poison = storage->has_values ? call.poison : call.poison ^ 1;
    if (storage->strides) buffer->strides = *storage->strides;
    memcpy(buffer->name, storage->name, strnlen(storage->name, sizeof buffer->name - 1));
    lua_rawgetp(L, LUA_REGISTRYINDEX, &anchors_key);
    buffer->arena = push_arena(L, lua_gettop(L), storage->role, guard_capacity(buffer, alignment));
    lua_pushvalue(L, original);
    lua_rawseti(L, -3, -(number + 1));
    lua_remove(L, -2);
    /* Odd skews that differ, so that buffers are not aligned with each other either. */
    size_t skew = call.misaligned < 0 ? 2 * (size_t)number + 1 : call.misaligned == number;
    guard_place(buffer, call.placement, alignment, skew);
    guard_watch_padding(buffer, true);
    call.roles[number] = storage->role;
    call.originals[number] = to_tensor(L, original);
    guarded_count++;
    return buffer;
}

static size_t check_alignment(lua_State *L, int index, size_t fallback)
{
    int64_t bytes = (int64_t)fallback;
    bool is_integer = lua_isnoneornil(L, index) || to_integer(L, index, &bytes);
    if (!is_integer || bytes < 1 || bytes > MOST_ALIGNMENT || bytes & (bytes - 1))
        raise_message(L, "an alignment must be a power of two up to %d, got %s", MOST_ALIGNMENT,
                      describe_value(L, index));
    return (size_t)bytes;
}

/* Reads the arguments (name, tensor, _, alignment, overread, strides). */
static Storage check_storage(lua_State *L, Role role, Strides *strides)
{
    lua_settop(L, 6);
    const Tensor *tensor = check_tensor(L, 2);
    lua_Integer overread = luaL_optinteger(L, 5, 0);
    luaL_argcheck(L, overread >= 0 && overread <= MOST_OVERREAD, 5, "bad overread");
    bool is_strided = !lua_isnil(L, 6) && tensor->shape.rank > 0;
    if (is_strided) *strides = check_strides(L, 6, &tensor->shape);
    refuse_finalizer(L);
    if (!call.is_open) raise_message(L, "no guarded call is open");
    if (is_strided && guarded_count == MAX_GUARDED) raise_message(L, "too many guarded buffers");
    return (Storage){.name = luaL_checkstring(L, 1),
                     .role = role,
                     .dtype = tensor->dtype,
                     .shape = tensor->shape,
                     .alignment = check_alignment(L, 4, call.alignment),
                     .overread = (size_t)overread,
                     .strides = is_strided ? strides : NULL};
}

/* Fills the buffer from `source`, or else with poison. Past MAX_GUARDED buffers, which takes a long tensor
 * array, the rest are ordinary tensors. */
static Tensor *push_slot(lua_State *L, Storage *storage, const Tensor *source)
{
    Tensor *view = NULL;
    storage->has_values = source != NULL;
    if (guarded_count == MAX_GUARDED) {
        view = push_copy(L, 2);
    } else {
        Shape shape = stored_shape(storage);
        view = push_mapped_tensor(L, push_buffer(L, 2, storage)->data, storage->dtype, &shape);
        if (!storage->strides) share_lod(L, -1, 2);
    }
    if (storage->strides && source) {
        strides_scatter(storage->strides, view->data, source);
    } else if (storage->strides) {
        strides_fill(storage->strides, view->data, dtype_size(view->dtype), call.poison);
    } else if (source && tensors_overlap(view, source)) {
        memmove(view->data, source->data, tensor_bytes(view));
    } else if (source) {
        bulk_copy(view->data, source->data, tensor_bytes(view));
    } else {
        bulk_fill(view->data, call.poison, tensor_bytes(view));
    }
    return view;
}

static int guard_input(lua_State *L)
{
    Strides strides;
    Storage storage = check_storage(L, ROLE_INPUT, &strides);
    int number = guarded_count;
    push_slot(L, &storage, to_tensor(L, 2))->read_only = true;
    if (guarded_count == number) return 1;
    GuardedBuffer *buffer = &guarded_buffers[number];
    if ((lua_toboolean(L, 3) || buffer->bytes >= PROTECTED_BYTES) && !guard_protect(buffer, true))
        raise_message(L, "not enough memory to write-protect an input");
    return 1;
}

static int guard_output(lua_State *L)
{
    Strides strides;
    Storage storage = check_storage(L, ROLE_OUTPUT, &strides);
    push_slot(L, &storage, lua_toboolean(L, 3) ? to_tensor(L, 2) : NULL);
    return 1;
}

/* Bytes are often cast to wider scalars, so by default they are aligned as any array of their size is. */
static size_t default_scratch_alignment(size_t bytes)
{
    size_t natural = (bytes | WIDEST_SCALAR) & -(bytes | WIDEST_SCALAR);
    return call.is_open && call.alignment > natural ? call.alignment : natural;
}

static Tensor *push_unguarded_scratch(lua_State *L, const Storage *storage, size_t bytes)
{
    size_t alignment = (size_t)max_i64(CACHE_LINE, (int64_t)storage->alignment);
    Tensor *tensor = push_tensor(L, DTYPE_UINT8, &(Shape){1, {(int64_t)(bytes + alignment)}});
    char *data = tensor->data;
    *tensor = tensor_over(data + -(uintptr_t)data % alignment, storage->dtype, &storage->shape);
    lua_rawgetp(L, LUA_REGISTRYINDEX, &alignments_key);
    lua_pushvalue(L, -2);
    lua_pushinteger(L, (lua_Integer)storage->alignment);
    lua_rawset(L, -3);
    lua_pop(L, 1);
    return tensor;
}

static int guard_scratch(lua_State *L)
{
    lua_settop(L, 3);
    char name[32] = "scratch";
    Storage storage = {.name = name, .role = ROLE_SCRATCH, .shape = check_shape(L, 1)};
    storage.dtype = optional_dtype(L, 2, DTYPE_UINT8);
    size_t bytes = (size_t)(shape_numel(&storage.shape) * dtype_size(storage.dtype));
    bool is_bytes = dtype_size(storage.dtype) == 1;
    storage.alignment = check_alignment(L, 3, default_scratch_alignment(is_bytes ? bytes : 1));
    refuse_finalizer(L);
    Tensor *tensor = NULL;
    if (call.is_open && guarded_count < MAX_GUARDED) {
        if (++call.scratch_count > 1) snprintf(name, sizeof name, "scratch %d", call.scratch_count);
        tensor = push_mapped_tensor(L, push_buffer(L, 1, &storage)->data, storage.dtype, &storage.shape);
    } else {
        tensor = push_unguarded_scratch(L, &storage, bytes);
    }
    if (!is_timing) memset(tensor->data, call.is_open ? call.poison : NAN_POISON, bytes);
    return 1;
}

static int guard_set_timing(lua_State *L)
{
    is_timing = lua_toboolean(L, 1);
    return 0;
}

static bool is_guarded(const char *address)
{
    for (int i = 0; i < guarded_count; i++) {
        const Arena *arena = guarded_buffers[i].arena;
        if (address >= arena->start && address <= arena->start + arena->capacity) return true;
    }
    return false;
}

/* The guarded copy of the tensor on top of the stack; its own data if there is no room for another. */
static char *lend_top(lua_State *L, const char *name, int item_size, bool is_const)
{
    int top = lua_gettop(L);
    const Tensor *tensor = to_tensor(L, top);
    for (int i = 0; i < guarded_count; i++) {
        if (call.roles[i] < ROLE_LENT_CONST || call.originals[i] != tensor) continue;
        if (!is_const) call.roles[i] = ROLE_LENT;
        return memcpy(guarded_buffers[i].data, tensor->data, guarded_buffers[i].bytes);
    }
    if (guarded_count == MAX_GUARDED || call.lent_count == MOST_LENT) return tensor->data;
    call.lent_count++;
    Storage storage = {.name = name, .dtype = tensor->dtype, .shape = tensor->shape, .has_values = true};
    storage.role = is_const ? ROLE_LENT_CONST : ROLE_LENT;
    lua_rawgetp(L, LUA_REGISTRYINDEX, &alignments_key);
    lua_pushvalue(L, top);
    lua_rawget(L, -2);
    storage.alignment = (size_t)max_i64(max_i64(item_size, (int64_t)call.alignment), lua_tointeger(L, -1));
    const GuardedBuffer *buffer = push_buffer(L, top, &storage);
    lua_settop(L, top);
    return memcpy(buffer->data, tensor->data, buffer->bytes);
}

/* Views of one tensor share one copy, so that pointers into it keep their distances. */
void *guard_lend(lua_State *L, int index, const char *name, bool is_const)
{
    const Tensor *tensor = to_buffer(L, index);
    if (!call.is_open || !to_tensor(L, index) || is_guarded(tensor->data)) return tensor->data;
    luaL_checkstack(L, LUA_MINSTACK, NULL);
    const Tensor *base = push_base(L, index);
    char *copy = lend_top(L, name, dtype_size(tensor->dtype), is_const);
    lua_pop(L, 1);
    return copy + ((char *)tensor->data - (char *)base->data);
}

/* An uninitialised local variable then has another value in each run. */
__attribute__((noinline, no_sanitize_address)) static void poison_stack(void)
{
    char stack[POISONED_STACK_BYTES];
    memset(stack, call.poison, sizeof stack);
    __asm__ volatile("" : : "r"(stack) : "memory");
}

void guard_before_native_call(void)
{
    if (!call.is_open) return;
    for (int i = 0; i < guarded_count; i++)
        if (call.roles[i] == ROLE_LENT)
            memcpy(guarded_buffers[i].data, call.originals[i]->data, guarded_buffers[i].bytes);
    kept_bytes -= heap_live_bytes();
    heap_poison(call.poison);
    if (call.pauses_threads) threads_start_pausing();
    poison_stack();
}

void guard_after_native_call(void)
{
    if (!call.is_open) return;
    threads_stop_pausing();
    heap_poison(NO_POISON);
    kept_bytes += heap_live_bytes();
    for (int i = 0; i < guarded_count; i++)
        if (call.roles[i] == ROLE_LENT)
            memcpy(call.originals[i]->data, guarded_buffers[i].data, guarded_buffers[i].bytes);
}

static int guard_begin(lua_State *L)
{
    static const char *const placements[] = {"start", "end", "misaligned", NULL};
    Placement placement = (Placement)luaL_checkoption(L, 1, NULL, placements);
    lua_Integer poison = luaL_checkinteger(L, 2);
    size_t alignment = check_alignment(L, 3, 1);
    int misaligned = (int)luaL_optinteger(L, 4, -1);
    refuse_finalizer(L);
    if (call.is_open) raise_message(L, "a guarded call is already open");
    call.is_open = true;
    call.placement = placement;
    call.poison = (unsigned char)poison;
    call.alignment = alignment;
    call.misaligned = misaligned;
    call.pauses_threads = lua_toboolean(L, 5);
    call.lent_count = call.scratch_count = 0;
    return 0;
}

static const char *find_change(int number)
{
    const GuardedBuffer *buffer = &guarded_buffers[number];
    if (call.roles[number] != ROLE_INPUT || buffer->is_protected) return NULL;
    if (buffer->is_strided)
        return strides_find_change(&buffer->strides, buffer->data, call.originals[number]);
    const char *original = call.originals[number]->data;
    if (bulk_equal(buffer->data, original, buffer->bytes)) return NULL;
    size_t offset = 0;
    while (buffer->data[offset] == original[offset]) offset++;
    return buffer->data + offset;
}

static int guard_finish(lua_State *L)
{
    char fault[256] = "";
    refuse_finalizer(L);
    lua_rawgetp(L, LUA_REGISTRYINDEX, &anchors_key);
    for (int i = guarded_count - 1; i >= 0; i--) {
        GuardedBuffer *buffer = &guarded_buffers[i];
        guard_watch_padding(buffer, false);
        const char *damage = find_change(i);
        if (!damage) damage = guard_find_damage(buffer);
        if (!guard_protect(buffer, false)) { /* the next call must map another arena */
            lua_pushnil(L);
            lua_rawseti(L, -2, arena_place(i, call.roles[i]));
        }
        if (damage) guard_describe(buffer, damage, "wrote", fault, sizeof fault);
        lua_pushnil(L);
        lua_rawseti(L, -2, -(i + 1));
    }
    guarded_count = 0;
    call.is_open = false;
    lua_pushstring(L, fault[0] ? fault : NULL);
    return 1;
}

static int guard_is_open(lua_State *L)
{
    lua_pushboolean(L, call.is_open);
    return 1;
}

static int guard_threads(lua_State *L)
{
    enum { MOST_THREADS = 4096 };
    lua_Integer count = luaL_optinteger(L, 1, 0);
    luaL_argcheck(L, count >= 0 && count <= MOST_THREADS, 1, "bad number of threads");
    int previous = openmp_set_threads((int)count);
    if (previous == 0) return 0;
    lua_pushinteger(L, previous);
    return 1;
}

static int guard_has_threads(lua_State *L)
{
    lua_pushboolean(L, threads_were_started());
    return 1;
}

static int guard_kept_bytes(lua_State *L)
{
    lua_pushinteger(L, kept_bytes);
    return 1;
}

static int open_guard(lua_State *L)
{
    static const luaL_Reg functions[] = {
        {"begin", guard_begin},
        {"input", guard_input},
        {"output", guard_output},
        {"finish", guard_finish},
        {"is_open", guard_is_open},
        {"threads", guard_threads},
        {"set_timing", guard_set_timing},
        {"kept_bytes", guard_kept_bytes},
        {"has_threads", guard_has_threads},
        {NULL, NULL},
    };
    if (luaL_newmetatable(L, ARENA)) {
        lua_pushcfunction(L, arena_collect);
        lua_setfield(L, -2, "__gc");
        lua_newtable(L);
        lua_rawsetp(L, LUA_REGISTRYINDEX, &anchors_key);
        lua_newtable(L);
        lua_createtable(L, 0, 1);
        lua_pushliteral(L, "k");
        lua_setfield(L, -2, "__mode");
        lua_setmetatable(L, -2);
        lua_rawsetp(L, LUA_REGISTRYINDEX, &alignments_key);
    }
    luaL_newlib(L, functions);
    push_named_function(L, guard_scratch, "scratch", 0);
    lua_setfield(L, -2, "scratch");
    return 1;
}

CORE_MODULE(guard, open_guard)
