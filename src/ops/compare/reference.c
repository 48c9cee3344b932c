#include "ops/compare/compare.h"
#include "tensor/scalar.h"

/* With a NaN, all three are false. */
typedef struct {
    bool less, equal, greater;
} Order;

static Order order_of(Scalar x, Scalar y)
{
    if (x.kind == KIND_FLOAT) return (Order){x.real < y.real, x.real == y.real, y.real < x.real};
    if (x.kind == KIND_SIGNED)
        return (Order){x.integer < y.integer, x.integer == y.integer, y.integer < x.integer};
    return (Order){x.natural < y.natural, x.natural == y.natural, y.natural < x.natural};
}

static bool holds(Comparison comparison, Order order)
{
    switch (comparison) {
    case COMPARE_LESS_THAN: return order.less;
    case COMPARE_LESS_EQUAL: return order.less | order.equal;
    case COMPARE_EQUAL: return order.equal;
    case COMPARE_NOT_EQUAL: return !order.equal;
    case COMPARE_GREATER_THAN: return order.greater;
    default: return order.greater | order.equal;
    }
}

/* `x_index` and `y_index` are row-major indices over the axes before `axis`. */
static void compare_from(const Call *call, int axis, int64_t x_index, int64_t y_index)
{
    const Tensor *x = call->in[0], *y = call->in[1];
    if (axis == x->shape.rank) {
        Scalar left = scalar_load(x->dtype, x->data, x_index);
        Scalar right = scalar_load(y->dtype, y->data, y_index);
        ((uint8_t *)call->out[0]->data)[x_index] = holds(call->op->variant, order_of(left, right));
        return;
    }
    int64_t x_size = x->shape.size[axis], y_size = compare_y_size(call, axis);
    for (int64_t i = 0; i < x_size; i++)
        compare_from(call, axis + 1, x_index * x_size + i, y_index * y_size + (y_size == 1 ? 0 : i));
}

bool compare_reference(const Call *call, Error *error)
{
    (void)error;
    if (call->in[0]->numel > 0) compare_from(call, 0, 0, 0);
    return true;
}
