/* Chains of elementwise steps, evaluated a cache block at a time. Each value carries a radius: a sound kernel
 * that computes the same quantity, in any of its usual forms, gets a number within that distance of it.
 * docs/verdicts.md gives the formulas, and lua/opsh/oracle/precision.lua their constants. */
#pragma once

#include "base/isa.h"
#include "tensor/tensor.h"

#include <math.h>

/* An infinite radius leaves its element unjudged. A value that is not finite has a radius of 0 if every
 * kernel gets it, or this one if it stands for a number too large even for float64. */
#define OVERFLOWED 1.0

/* What one step of a kernel may lose. */
typedef struct {
    double arithmetic; /* relative, in a sum, product or quotient */
    double function;   /* relative, in a function such as exp */
    double absolute;   /* in a function whose values lie between -1 and 1 */
    double underflow;  /* absolute, in any result */
    double largest;    /* past this, a value may have become infinite */
    double term;       /* relative, in each term of a long sum */
    double sum_unit;   /* the unit roundoff of a long sum's accumulator */
} Rounding;

/* `p` and `q` are a step's parameters. */
typedef enum {
    RULE_LOAD,
    /* These round. */
    RULE_ADD, /* loses p |a| + q |b| */
    RULE_SUBTRACT,
    RULE_MULTIPLY, /* with p > 0, a certain 0 in `a` wins over anything in `b`; with p > 1, over what is
                      finite. q is the number of terms of a sum that it scales, or negative for the square of
                      a deviation, where a kernel may square what cancelled: Welford's method starts from 0 */
    RULE_DIVIDE,   /* p likewise, or negative if a 0 in b may have either sign; q is a lower bound on b */
    RULE_POWER,
    RULE_SQRT, /* q is a lower bound on a */
    RULE_LOG,  /* likewise */
    RULE_LOG1P,
    RULE_EXP,
    RULE_EXPM1,
    RULE_SIN,
    RULE_COS,
    /* These round too, but level off, so an operand that overflows does no harm. */
    RULE_TANH,
    RULE_ERF,
    RULE_LOGISTIC,
    /* These only pass errors on. */
    RULE_NEGATE,
    RULE_ABS,
    RULE_MAXIMUM,
    RULE_MINIMUM,
    RULE_WHERE,
    RULE_WIDEN,   /* a, with p |a| + q more radius */
    RULE_CAP,     /* a; where it is 0, with a radius of at most b */
    RULE_CERTAIN, /* a, with no radius */
    /* These jump. With p > 0, an exact tie may go either way. */
    RULE_SIGN,
    RULE_FLOOR,
    RULE_CEIL,
    RULE_ROUND,
    RULE_TRUNC,
    RULE_SHARE, /* the slope of max(a, b) in a: 1, 0, or a half at a tie */
    RULE_LESS,
    RULE_LESS_EQUAL,
    RULE_EQUAL,
    RULE_NOT_EQUAL,
    RULE_IS_NAN,
    RULE_IS_FINITE,
    RULE_COUNT,
} Rule;

enum { MAX_STEPS = 256, STEP_OPERANDS = 3, PROGRAM_BLOCK = 256 };

typedef struct {
    Rule rule;
    int operands[STEP_OPERANDS]; /* earlier steps; the first stands in for any that are unused */
    double p, q;
    double cancelled; /* see Results */
    /* What RULE_LOAD loads, broadcast to the result's shape. With no `value` it is the number p, of radius q.
     */
    const Tensor *value, *radius;
} Step;

typedef struct {
    Rounding rounding;
    Shape shape; /* of the result, which is the last step's */
    int count;
    Step steps[MAX_STEPS];
} Program;

/* Whether any element could have a radius. */
static inline bool program_has_radius(const Program *program)
{
    const Step *first = &program->steps[0];
    return program->count > 1 || first->radius || (!first->value && first->q > 0);
}

/* One step's results for a block, each readable up to a whole number of PROGRAM_LANES. */
typedef struct {
    const double *value, *radius;
    const double *peak; /* for a product, that of its factors above 1: a kernel may multiply those first */
    double cancelled; /* without a peak: how much further a product with these may reach on the way; at least
                         1 */
    bool is_in_range; /* if so, no element is NaN or may overflow */
} Results;

/* Room for them. */
typedef struct {
    _Alignas(CACHE_LINE) double value[PROGRAM_BLOCK];
    double radius[PROGRAM_BLOCK], peak[PROGRAM_BLOCK];
} Register;

/* Computes results[index] from earlier ones, in `room`; of a load, only `is_in_range`. `count` is a multiple
 * of PROGRAM_LANES. */
enum { PROGRAM_LANES = 8 };
typedef void StepRunner(const Program *program, int index, Results *results, Register *room, int count);
DECLARE_TUNED(StepRunner, run_step);
