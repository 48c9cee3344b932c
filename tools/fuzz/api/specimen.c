#include "specimen.h"

int count;
const double limit = 2;
float table[4];
struct plan current, *latest;
int (*hook)(int) = complement;

int complement(int x)
{
    return ~x;
}

struct plan echo(struct plan plan)
{
    return plan;
}

int create(const struct plan *like, const char *name, float **rows, const int64_t *sizes, struct plan **made)
{
    return like && name && rows && sizes && made;
}
