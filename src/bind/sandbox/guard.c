/* opsh.core.guard */
#include "bind/sandbox/guard.h"

#include "bind/mapping.h"
#include "bind/module.h"
#include "native/heap.h"
#include "sandbox/guard.h"

#include <stdio.h>
#include <string.h>

static const char ARENA[] = "guard arena";
/* Its address is the registry key of a table: the arenas from 1 up, and what buffer i copies at -(i + 1). */
static const char anchors_key = 0;
enum { MOST_LENT = 16, POISONED_STACK_BYTES = 1 << 15 };

typedef enum { ROLE_INPUT, ROLE_OUTPUT, ROLE_LENT_CONST, ROLE_LENT } Role;

static struct {
    bool is_open;
    Placement placement;
    size_t alignment;
    unsigned char poison;
    int askew; /* the one buffer that is askew, or -1 for all */
    int lent_count;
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

/* Inputs have arenas of their own, so a writable tensor that outlives its call is never protected. */
static int arena_place(int number, Role role)
{
    return 2 * number + (role == ROLE_INPUT ? 1 : 2);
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
    /* Untouched pages cost nothing, so leave room to grow. */
    if (!arena_map(arena, capacity + (size_t)min_i64((int64_t)capacity, 1 << 26) + (1 << 20)))
        raise_message(L, "not enough memory for a guarded buffer of %zu bytes", capacity);
    lua_pushvalue(L, -1);
    lua_rawseti(L, anchors, place);
    return arena;
}

/* Adds a buffer like the tensor at `index` to the call, and pushes its arena. */
static GuardedBuffer *push_buffer(lua_State *L, int index, const char *name, Role role)
{
    const Tensor *tensor = to_tensor(L, index);
    int item_size = dtype_size(tensor->dtype), number = guarded_count;
    size_t alignment = (size_t)max_i64(item_size, (int64_t)call.alignment);
    lua_rawgetp(L, LUA_REGISTRYINDEX, &anchors_key);
    Arena *arena = push_arena(L, lua_gettop(L), role, guard_capacity(tensor_bytes(tensor), alignment));
    lua_pushvalue(L, index);
    lua_rawseti(L, -3, -(number + 1));
    lua_remove(L, -2);
    GuardedBuffer *buffer = &guarded_buffers[number];
    *buffer = (GuardedBuffer){
        .arena = arena, .bytes = tensor_bytes(tensor), .item_size = item_size, .poison = call.poison};
    memcpy(buffer->name, name, strnlen(name, sizeof buffer->name - 1));
    /* Odd skews that differ, so that buffers are not aligned with each other either. */
    size_t skew = call.askew < 0 ? 2 * (size_t)number + 1 : call.askew == number;
    guard_place(buffer, call.placement, alignment, skew);
    call.roles[number] = role;
    call.originals[number] = tensor;
    guarded_count++;
    return buffer;
}

/* Past MAX_GUARDED buffers, which takes a long tensor array, the rest are ordinary tensors. */
static Tensor *push_slot(lua_State *L, Role role)
{
    const char *name = luaL_checkstring(L, 1);
    check_tensor(L, 2);
    refuse_finalizer(L);
    if (!call.is_open) raise_message(L, "no guarded call is open");
    if (guarded_count == MAX_GUARDED) return push_copy(L, 2);
    return push_mapped_view(L, push_buffer(L, 2, name, role)->data, 2);
}

static int guard_input(lua_State *L)
{
    int number = guarded_count;
    bool is_protected = lua_toboolean(L, 3);
    Tensor *view = push_slot(L, ROLE_INPUT);
    memmove(view->data, to_tensor(L, 2)->data, tensor_bytes(view));
    view->read_only = true;
    if (guarded_count > number && is_protected && !guard_protect(&guarded_buffers[number], true))
        raise_message(L, "not enough memory to write-protect an input");
    return 1;
}

static int guard_output(lua_State *L)
{
    const Tensor *view = push_slot(L, ROLE_OUTPUT);
    memset(view->data, call.poison, tensor_bytes(view));
    return 1;
}

static bool overlaps(const char *a, size_t a_bytes, const char *b, size_t b_bytes)
{
    return a < b + b_bytes && b < a + a_bytes;
}

void *guard_lend(lua_State *L, int index, const char *name, bool is_const)
{
    const Tensor *tensor = to_tensor(L, index);
    if (!call.is_open) return tensor->data;
    for (int i = 0; i < guarded_count; i++) {
        const GuardedBuffer *buffer = &guarded_buffers[i];
        const Tensor *original = call.originals[i];
        if (overlaps(tensor->data, 1, buffer->arena->start, buffer->arena->capacity + 1)) return tensor->data;
        if (call.roles[i] < ROLE_LENT_CONST || original->data != tensor->data) continue;
        if (!is_const) call.roles[i] = ROLE_LENT;
        memcpy(buffer->data, original->data, buffer->bytes);
        return buffer->data;
    }
    if (guarded_count == MAX_GUARDED || call.lent_count == MOST_LENT) return tensor->data;
    call.lent_count++;
    const GuardedBuffer *buffer = push_buffer(L, index, name, is_const ? ROLE_LENT_CONST : ROLE_LENT);
    lua_pop(L, 1);
    return memcpy(buffer->data, tensor->data, buffer->bytes);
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
    heap_poison(call.poison);
    poison_stack();
}

void guard_after_native_call(void)
{
    if (!call.is_open) return;
    heap_poison(NO_POISON);
    for (int i = 0; i < guarded_count; i++)
        if (call.roles[i] == ROLE_LENT)
            memcpy(call.originals[i]->data, guarded_buffers[i].data, guarded_buffers[i].bytes);
}

static int guard_begin(lua_State *L)
{
    static const char *const placements[] = {"start", "end", "askew", NULL};
    Placement placement = (Placement)luaL_checkoption(L, 1, NULL, placements);
    lua_Integer poison = luaL_checkinteger(L, 2), alignment = luaL_optinteger(L, 3, 1);
    int askew = (int)luaL_optinteger(L, 4, -1);
    luaL_argcheck(L, alignment >= 1 && alignment <= 4096 && !(alignment & (alignment - 1)), 3,
                  "bad alignment");
    refuse_finalizer(L);
    if (call.is_open) raise_message(L, "a guarded call is already open");
    call.is_open = true;
    call.placement = placement;
    call.poison = (unsigned char)poison;
    call.alignment = (size_t)alignment;
    call.askew = askew;
    call.lent_count = 0;
    return 0;
}

static const char *find_change(int number)
{
    const GuardedBuffer *buffer = &guarded_buffers[number];
    const char *original = call.originals[number]->data;
    if (call.roles[number] != ROLE_INPUT || memcmp(buffer->data, original, buffer->bytes) == 0) return NULL;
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
        if (!guard_protect(buffer, false)) { /* the next call must map another arena */
            lua_pushnil(L);
            lua_rawseti(L, -2, arena_place(i, call.roles[i]));
        }
        const char *damage = guard_find_damage(buffer);
        if (!damage) damage = find_change(i);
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

static int open_guard(lua_State *L)
{
    static const luaL_Reg functions[] = {
        {"begin", guard_begin},   {"input", guard_input},     {"output", guard_output},
        {"finish", guard_finish}, {"is_open", guard_is_open}, {NULL, NULL},
    };
    if (luaL_newmetatable(L, ARENA)) {
        lua_pushcfunction(L, arena_collect);
        lua_setfield(L, -2, "__gc");
        lua_newtable(L);
        lua_rawsetp(L, LUA_REGISTRYINDEX, &anchors_key);
    }
    luaL_newlib(L, functions);
    return 1;
}

CORE_MODULE(guard, open_guard)
