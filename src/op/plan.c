#include "op/plan.h"

static bool check_presence(const Call *call, Error *error)
{
    const Slot *slots = call->op->inputs;
    for (int i = 0; slots[i].name; i++)
        if (!call->in[i] && !slots[i].optional)
            return FAIL(error, ERROR_NOT_FOUND, "input %s is missing", slots[i].name);
    return true;
}

/* The first input whose slot has no dtype of its own decides the call's; failing that, the first input. */
static int leading_input(const Call *call)
{
    const Slot *slots = call->op->inputs;
    for (int i = 0; slots[i].name; i++)
        if (call->in[i] && !slots[i].dtype) return i;
    return 0;
}

static bool check_dtypes(Call *call, Error *error)
{
    const Slot *slots = call->op->inputs;
    int leader = leading_input(call);
    call->dtype = call->in[leader]->dtype;
    if (!slots[leader].dtype && !(call->op->dtypes & DTYPE_BIT(call->dtype)))
        return FAIL(error, ERROR_UNIMPLEMENTED, "dtype %s of %s is not supported; the dtypes are %s",
                    dtype_name(call->dtype), slots[leader].name, dtype_set_text(call->op->dtypes).text);
    for (int i = 0; slots[i].name; i++) {
        DType wanted = slot_dtype(&slots[i], call->dtype);
        if (!call->in[i] || call->in[i]->dtype == wanted) continue;
        const char *got = dtype_name(call->in[i]->dtype);
        if (slots[i].dtype)
            return INVALID(error, "%s must be %s, got %s", slots[i].name, dtype_name(wanted), got);
        return INVALID(error, "%s and %s must have the same dtype, got %s and %s", slots[leader].name,
                       slots[i].name, dtype_name(wanted), got);
    }
    return true;
}

bool plan_inputs(Call *call, Error *error)
{
    return check_presence(call, error) && (!call->has_data || check_dtypes(call, error));
}

bool plan_call(Call *call, Shape *out, Error *error)
{
    return plan_inputs(call, error) && call->op->infer(call, out, error);
}
