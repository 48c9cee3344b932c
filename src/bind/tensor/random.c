/* Random generators, and the default one behind rand, randn and randint. */
#include "bind/tensor/parts.h"
#include "tensor/draw.h"
#include "tensor/element.h"

/* The same functions serve as methods, whose arguments follow the generator. */
enum { AS_FUNCTION, AS_METHOD };

/* Their addresses are registry keys. The first is also the tag of every generator. */
static const char metatable_key = 0, default_key = 0;

typedef struct {
    const char *tag;
    Random random;
} Generator;

/* Takes a method's generator off the stack, but keeps it alive past the last argument. */
static Random *take_generator(lua_State *L)
{
    lua_settop(L, 5);
    if (function_variant(L) == AS_METHOD) {
        lua_rotate(L, 1, -1);
    } else {
        lua_rawgetp(L, LUA_REGISTRYINDEX, &default_key);
    }
    Generator *generator = lua_touserdata(L, -1);
    if (!generator || lua_rawlen(L, -1) != sizeof *generator || generator->tag != &metatable_key)
        raise_message(L, "expected a generator, got %s", describe_value(L, -1));
    return &generator->random;
}

static Random check_seed(lua_State *L, int index)
{
    int64_t number;
    if (to_integer(L, index, &number)) return random_from_integer((uint64_t)number);
    if (lua_type(L, index) == LUA_TSTRING)
        return random_from_text(lua_tostring(L, index), lua_rawlen(L, index));
    raise_message(L, "a seed must be an integer or a string, got %s", describe_value(L, index));
}

static int push_generator(lua_State *L, Random random)
{
    *(Generator *)lua_newuserdatauv(L, sizeof(Generator), 0) = (Generator){&metatable_key, random};
    lua_rawgetp(L, LUA_REGISTRYINDEX, &metatable_key);
    lua_setmetatable(L, -2);
    return 1;
}

static int new_generator(lua_State *L)
{
    return push_generator(L, check_seed(L, 1));
}

static int seed(lua_State *L)
{
    Random *random = take_generator(L);
    *random = check_seed(L, 1);
    return 0;
}

static int swap_default(lua_State *L)
{
    const Generator *generator = lua_touserdata(L, 1);
    if (!generator || lua_rawlen(L, 1) != sizeof *generator || generator->tag != &metatable_key)
        raise_message(L, "expected a generator, got %s", describe_value(L, 1));
    lua_rawgetp(L, LUA_REGISTRYINDEX, &default_key);
    lua_pushvalue(L, 1);
    lua_rawsetp(L, LUA_REGISTRYINDEX, &default_key);
    return 1;
}

static int push_drawn(lua_State *L, Distribution distribution)
{
    Random *random = take_generator(L);
    Shape shape = check_shape(L, 1);
    DType dtype = distribution == DRAW_BITS ? optional_dtype(L, 2, DTYPE_FLOAT64) : check_float_dtype(L, 2);
    tensor_draw(push_tensor(L, dtype, &shape), random, (Draw){.distribution = distribution});
    return 1;
}

static int uniform_tensor(lua_State *L)
{
    return push_drawn(L, DRAW_UNIFORM);
}

static int normal_tensor(lua_State *L)
{
    return push_drawn(L, DRAW_NORMAL);
}

static int bits(lua_State *L)
{
    return push_drawn(L, DRAW_BITS);
}

/* A float counts if it is whole, which lets 2^63 and 2^64 stand as the excluded end. */
static __int128 check_bound(lua_State *L, int index, DType dtype)
{
    Scalar value;
    if (to_element(L, index, dtype, &value) && value.kind != KIND_BOOL) {
        if (value.kind == KIND_SIGNED) return value.integer;
        if (value.kind == KIND_UNSIGNED) return value.natural;
        if (value.real == floor(value.real) && fabs(value.real) < 0x1p100) return (__int128)value.real;
    }
    raise_message(L, "a bound must be an integer, got %s", describe_value(L, index));
}

/* A floating dtype holds the integers up to where it starts to skip some. */
static bool holds_range(DType dtype, __int128 lowest, __int128 highest)
{
    if (!dtype_is_float(dtype)) return lowest >= integer_lowest(dtype) && highest <= integer_highest(dtype);
    int64_t limit = (int64_t)(1 / dtype_info[dtype].unit);
    return lowest >= -limit && highest <= limit;
}

static int integer_tensor(lua_State *L)
{
    Random *random = take_generator(L);
    DType dtype = optional_dtype(L, 4, DTYPE_INT64);
    __int128 low = check_bound(L, 1, dtype), high = check_bound(L, 2, dtype);
    Shape shape = check_shape(L, 3);
    if (low >= high)
        raise_message(L, "low must be below high, which is excluded, got %s and %s", lua_tostring(L, 1),
                      lua_tostring(L, 2));
    if (!holds_range(dtype, low, high - 1))
        raise_message(L, "%s cannot hold every integer from %s up to %s", dtype_name(dtype),
                      lua_tostring(L, 1), lua_tostring(L, 2));
    tensor_draw(push_tensor(L, dtype, &shape), random,
                (Draw){DRAW_INTEGERS, (uint64_t)low, (uint64_t)(high - 1 - low)});
    return 1;
}

static int one_integer(lua_State *L)
{
    Random *random = take_generator(L);
    int64_t low = check_integer(L, 1, "low"), high = check_integer(L, 2, "high");
    if (low > high)
        raise_message(L, "low must not be above high, got %s and %s", lua_tostring(L, 1), lua_tostring(L, 2));
    uint64_t drawn = (uint64_t)low + random_up_to(random_next(random), (uint64_t)high - (uint64_t)low);
    lua_pushinteger(L, (lua_Integer)drawn);
    return 1;
}

static int one_fraction(lua_State *L)
{
    lua_pushnumber(L, (double)(random_next(take_generator(L)) >> 11) * 0x1p-53);
    return 1;
}

static int permutation(lua_State *L)
{
    Random *random = take_generator(L);
    tensor_draw_permutation(push_tensor(L, DTYPE_INT64, &(Shape){1, {check_integer(L, 1, "the size")}}),
                            random);
    return 1;
}

static void add_methods(lua_State *L, const luaL_Reg *method)
{
    for (; method->name; method++) {
        push_named_function(L, method->func, method->name, AS_METHOD);
        lua_setfield(L, -2, method->name);
    }
}

void open_tensor_random(lua_State *L, int module, int methods)
{
    static const luaL_Reg shared[] = {
        {"rand", uniform_tensor},
        {"randn", normal_tensor},
        {"randint", integer_tensor},
        {"seed", seed},
        {NULL, NULL},
    };
    static const luaL_Reg own[] = {
        {"bits", bits}, {"int", one_integer}, {"uniform", one_fraction}, {"permutation", permutation},
        {NULL, NULL},
    };
    (void)methods;
    add_functions(L, module, shared);
    add_functions(L, module,
                  (const luaL_Reg[]){{"random", new_generator}, {"swap_random", swap_default}, {NULL, NULL}});
    lua_newtable(L);
    lua_newtable(L);
    add_methods(L, shared);
    add_methods(L, own);
    lua_setfield(L, -2, "__index");
    lua_rawsetp(L, LUA_REGISTRYINDEX, &metatable_key);
    push_generator(L, random_from_integer(0));
    lua_rawsetp(L, LUA_REGISTRYINDEX, &default_key);
}
