/* opsh.core.check: the work per element behind verdicts. */
#include "base/bulk.h"
#include "bind/field.h"
#include "bind/module.h"
#include "bind/value.h"
#include "verdict/compare.h"
#include "verdict/screen.h"

#include <fenv.h>
#include <math.h>
#include <string.h>
#include <xxhash.h>

static Comparison read_comparison(lua_State *L)
{
    static const char *const rules[] = {"bits", "exact", "within", NULL};
    Comparison comparison = {.got = check_tensor(L, 1), .expected = check_tensor(L, 2)};
    luaL_checktype(L, 3, LUA_TTABLE);
    lua_getfield(L, 3, "rule");
    comparison.rule = (MatchRule)luaL_checkoption(L, -1, "within", rules);
    comparison.bound = optional_reals_field(L, 3, "bound", comparison.got->numel);
    comparison.rtol = number_field(L, 3, "rtol", 0);
    comparison.atol = number_field(L, 3, "atol", 0);
    comparison.ulps = number_field(L, 3, "ulps", 0);
    comparison.zero_atol = number_field(L, 3, "zero_atol", 0);
    bool may_mix = comparison.rule == MATCH_WITHIN && dtype_is_float(comparison.got->dtype);
    if (comparison.got->numel != comparison.expected->numel ||
        (comparison.got->dtype != comparison.expected->dtype && !may_mix))
        raise_message(L, "these tensors cannot be compared");
    return comparison;
}

static int check_tally(lua_State *L)
{
    Comparison comparison = read_comparison(L);
    Tally tally = compare_tensors(&comparison);
    lua_pushinteger(L, tally.wrong);
    lua_pushnumber(L, tally.worst_error);
    lua_pushnumber(L, tally.worst_share);
    lua_pushboolean(L, tally.nonzero > 0);
    lua_pushboolean(L, tally.informative > 0);
    lua_pushinteger(L, tally.unjudged);
    if (tally.weight == 0) return 6;
    lua_pushnumber(L, tally.excess / tally.weight);
    return 7;
}

static int check_shares(lua_State *L)
{
    Comparison comparison = read_comparison(L);
    comparison.shares = push_tensor(L, DTYPE_FLOAT64, &comparison.got->shape)->data;
    compare_tensors(&comparison);
    return 1;
}

static int check_same_bits(lua_State *L)
{
    const Tensor *a = check_tensor(L, 1), *b = check_tensor(L, 2);
    lua_pushboolean(L, a->dtype == b->dtype && shapes_agree(&a->shape, &b->shape) &&
                           lod_equal(a->lod, b->lod) && bulk_equal(a->data, b->data, tensor_bytes(a)));
    return 1;
}

static int check_same_layout(lua_State *L)
{
    const Tensor *a = check_tensor(L, 1), *b = check_tensor(L, 2);
    lua_pushboolean(L, shapes_agree(&a->shape, &b->shape));
    lua_pushboolean(L, lod_equal(a->lod, b->lod));
    return 2;
}

static int check_ulps(lua_State *L)
{
    DType dtype = check_dtype(L, 3);
    luaL_argcheck(L, dtype_is_float(dtype), 3, "not a floating dtype");
    lua_pushnumber(L, ulps_between(luaL_checknumber(L, 1), luaL_checknumber(L, 2), dtype));
    return 1;
}

static int check_digest(lua_State *L)
{
    const Tensor *tensor = to_tensor(L, 1);
    size_t size = tensor ? tensor_bytes(tensor) : 0;
    const void *bytes = tensor ? tensor->data : luaL_checklstring(L, 1, &size);
    lua_pushinteger(L, (lua_Integer)XXH3_64bits(bytes, size));
    return 1;
}

/* The move is a function of the value, so ties stay ties. */
static double jittered(double value, double amplitude, uint64_t seed)
{
    double size = fabs(value);
    uint64_t hash = XXH3_64bits_withSeed(&size, sizeof size, seed);
    double fraction = 0.5 + 0x1p-54 * (double)(hash >> 11);
    return value * (1 + amplitude * (hash & 1 ? fraction : -fraction));
}

static int check_jitter(lua_State *L)
{
    double amplitude = luaL_checknumber(L, 2);
    uint64_t seed = (uint64_t)luaL_checkinteger(L, 3);
    bool spares_round_numbers = lua_toboolean(L, 4);
    int64_t count = push_copy(L, 1)->numel;
    double *values = check_reals(L, -1, count);
    for (int64_t i = 0; i < count; i++) {
        bool is_round = fabs(values[i]) <= 16 && 2 * values[i] == floor(2 * values[i]);
        if (!spares_round_numbers || !is_round) values[i] = jittered(values[i], amplitude, seed);
    }
    return 1;
}

static int check_round_toward(lua_State *L)
{
    static const char *const names[] = {"nearest", "up", "down", NULL};
    static const int modes[] = {FE_TONEAREST, FE_UPWARD, FE_DOWNWARD};
    fesetround(modes[luaL_checkoption(L, 1, NULL, names)]);
    return 0;
}

/* Leaves the model's tensors on the stack. */
static Probe read_model(lua_State *L, int model)
{
    luaL_checktype(L, model, LUA_TTABLE);
    lua_getfield(L, model, "base");
    Probe probe = {.count = check_tensor(L, -1)->numel};
    probe.base = check_reals(L, -1, probe.count);
    probe.bound = reals_field(L, model, "bound", probe.count);
    probe.noise = reals_field(L, model, "noise", probe.count);
    probe.rounding = number_field(L, model, "rounding", 0);
    probe.sum_unit = number_field(L, model, "sum_unit", 0);
    return probe;
}

static int check_differences(lua_State *L)
{
    luaL_checktype(L, 5, LUA_TTABLE);
    Probe probe = read_model(L, 1);
    probe.step = luaL_checknumber(L, 2);
    probe.scale = luaL_checknumber(L, 3);
    probe.is_dense = lua_toboolean(L, 4);
    for (int i = 0; i < 4; i++) {
        lua_rawgeti(L, 5, i + 1);
        probe.moved[i] = check_reals(L, -1, probe.count);
    }
    Shape shape = {1, {probe.count}};
    Slopes slopes = {.slope = push_tensor(L, DTYPE_FLOAT64, &shape)->data};
    slopes.allowances = push_tensor(L, DTYPE_FLOAT64, &shape)->data;
    CHOOSE_TUNED(take_differences)(&probe, &slopes);
    const double totals[] = {slopes.common,     slopes.signal, slopes.truncation, slopes.roundoff,
                             slopes.negligible, slopes.unseen, slopes.length};
    for (int i = 0; i < COUNT_OF(totals); i++) lua_pushnumber(L, totals[i]);
    return 2 + COUNT_OF(totals);
}

static int check_screen(lua_State *L)
{
    luaL_checktype(L, 2, LUA_TTABLE);
    Screening screening = {.shared = read_model(L, 1),
                           .largest_weight = number_field(L, 2, "largest_weight", 0)};
    screening.shared.scale = number_field(L, 2, "scale", 0);
    lua_getfield(L, 2, "steps");
    int64_t elements = screening.elements = check_tensor(L, -1)->numel, outputs = screening.shared.count;
    if (elements > INT32_MAX || outputs > INT32_MAX / 4) raise_message(L, "too large to screen");
    screening.steps = check_reals(L, -1, elements);
    screening.moved = reals_field(L, 2, "moved", 4 * elements * outputs);
    screening.weights = reals_field(L, 2, "weights", outputs);
    screening.claimed = reals_field(L, 2, "claimed", elements);
    screening.allowance = reals_field(L, 2, "allowance", elements);
    screening.jacobian = optional_reals_field(L, 2, "jacobian", elements * outputs);
    Screened found = screen_gradient(&screening);
    lua_createtable(L, 0, 6);
    set_boolean_field(L, "agrees", found.agrees);
    set_number_field(L, "worst_error", found.worst_error);
    set_number_field(L, "worst_share", found.worst_share);
    set_number_field(L, "clearest", found.clearest);
    set_number_field(L, "signal", found.signal);
    set_number_field(L, "uncertainty", found.uncertainty);
    return 1;
}

static int check_weigh(lua_State *L)
{
    int64_t count = check_tensor(L, 1)->numel;
    double sum, allowed;
    CHOOSE_TUNED(weigh_slopes)
    (check_reals(L, 1, count), check_reals(L, 2, count), check_reals(L, 3, count), count, &sum, &allowed);
    lua_pushnumber(L, sum);
    lua_pushnumber(L, allowed);
    return 2;
}

static int open_check(lua_State *L)
{
    static const luaL_Reg functions[] = {
        {"tally", check_tally},
        {"shares", check_shares},
        {"same_bits", check_same_bits},
        {"same_layout", check_same_layout},
        {"ulps", check_ulps},
        {"digest", check_digest},
        {"jitter", check_jitter},
        {"round_toward", check_round_toward},
        {"differences", check_differences},
        {"weigh", check_weigh},
        {"screen", check_screen},
        {NULL, NULL},
    };
    luaL_newlib(L, functions);
    return 1;
}

CORE_MODULE(check, open_check)
