/* A library with each kind of type that debug information describes. It follows no pointer, so no argument
 * can crash it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define SPECIMEN_WIDTH (2 * 4)

enum mode { PLAIN, FUSED = -3 };

struct plan {
    struct {
        int16_t width, height;
    } stride;
    enum mode mode;
    unsigned flags : 3;
    bool is_ready;
    char name[4];
    float taps[2][2];
    union {
        double real;
        int64_t whole;
    } value;
    float _Complex gain;
    const float *bias;
    struct plan *next;
    int (*step)(int);
};

extern int count;
extern const double limit;
extern float table[4];
extern struct plan current, *latest;
extern int (*hook)(int);

int complement(int x);
struct plan echo(struct plan plan);
int create(const struct plan *like, const char *name, float **rows, const int64_t *sizes, struct plan **made);
