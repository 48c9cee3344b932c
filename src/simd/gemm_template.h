/* The matrix product for one type. Each thread takes rectangles of C and packs its own part of B, so none
 * waits for another, and every element is summed in the same order whoever computes it. */
#pragma once

#include "base/blocks.h"
#include "base/parallel.h"
#include "simd/gemm.h"
#include "simd/gemm_tiles.h"
#include "simd/transpose.h"

enum {
    DEPTH = 256,                             /* rows of B that are packed at a time */
    PANEL = 1024 / (int)sizeof(Real),        /* and its columns: together they fit the second-level cache */
    BAND = 8 * TILE_ROWS,                    /* rows of a transposed A that are packed at a time */
    CACHED = (24 << 10) / (int)sizeof(Real), /* so many elements stay in the first-level cache unpacked */
    FEW_ROWS_DEPTH = 16,                     /* rows of B that can be streamed side by side */
    TASK_WORK = 16384 * LANES,               /* multiplications that are worth a task */
};

typedef struct {
    int64_t row, rows, column, columns;
} Rectangle;

static const Real *element_of_a(const Gemm *g, int64_t row, int64_t column)
{
    return (const Real *)g->a + (g->transpose_a ? column * g->lda + row : row * g->lda + column);
}

static const Real *element_of_b(const Gemm *g, int64_t row, int64_t column)
{
    return (const Real *)g->b + (g->transpose_b ? column * g->ldb + row : row * g->ldb + column);
}

ALWAYS_INLINE void copy_padded(Real *to, const Real *from, int64_t count)
{
    int64_t i = 0;
    for (; i + LANES <= count; i += LANES) vec_store(to + i, vec_load(from + i));
    if (i < count) vec_store(to + i, vec_load_first(from + i, count - i));
}

static void pack_rows(Real *packed, const Real *b, int64_t ldb, const Block *block)
{
    const int64_t n = block->n, k = block->k, b_row = block->b_row, b_strip = block->b_strip;
    for (int64_t i = 0; i < k; i++, b += ldb) {
        Real *to = packed + i * b_row;
        int64_t j = 0;
        for (; j + STRIP <= n; j += STRIP, to += b_strip) copy_padded(to, b + j, STRIP);
        copy_padded(to, b + j, n - j);
    }
}

/* Writes a whole number of vectors' worth of rows. */
static void pack_columns(Real *packed, const Real *b, int64_t ldb, const Block *block)
{
    const int64_t n = block->n, k = block->k, b_row = block->b_row, b_strip = block->b_strip;
    for (int64_t j = 0; j < n; j += LANES)
        transpose_rows(packed + j / STRIP * b_strip + j % STRIP, b_row, b + j * ldb, ldb, n - j, k);
}

/* Points the block at B itself where packing would not pay. */
static void place_b(const Gemm *g, Block *block, const Real *b, Real *packed)
{
    if (!g->transpose_b && block->n % LANES == 0 && (block->m <= TILE_ROWS || block->k * g->ldb <= CACHED)) {
        block->b = b;
        block->b_row = g->ldb;
        block->b_strip = STRIP;
        return;
    }
    block->b = packed;
    block->b_row = min_i64(STRIP, round_up(block->n, LANES));
    block->b_strip = STRIP * round_up(block->k, LANES);
    (g->transpose_b ? pack_columns : pack_rows)(packed, b, g->ldb, block);
}

/* A tile would otherwise use a few bytes from each of many cache lines that compete for the same sets. */
static void multiply_in_bands(const Block *block, Real *packed)
{
    Block band = *block;
    band.a = packed;
    band.a_column = BAND;
    for (int64_t row = 0; row < block->m; row += BAND) {
        band.m = min_i64(BAND, block->m - row);
        band.c = block->c + row * block->c_row;
        for (int64_t i = 0; i < block->k; i++)
            copy_padded(packed + i * BAND, block->a + i * block->a_column + row, band.m);
        multiply_block(&band);
    }
}

/* `packed_a` may be NULL. */
static void multiply_panel(const Gemm *g, Rectangle part, Real *packed_b, Real *packed_a)
{
    int64_t depth = g->m <= TILE_ROWS && g->n > PANEL && !g->transpose_b ? FEW_ROWS_DEPTH : DEPTH;
    Block block = {.m = part.rows,
                   .n = part.columns,
                   .c = (Real *)g->c + part.row * g->ldc + part.column,
                   .a_row = g->transpose_a ? 1 : g->lda,
                   .a_column = g->transpose_a ? g->lda : 1,
                   .c_row = g->ldc,
                   .alpha = (Real)g->alpha};
    for (int64_t done = 0; done < g->k; done += depth) {
        block.k = min_i64(depth, g->k - done);
        block.a = element_of_a(g, part.row, done);
        block.accumulate = g->accumulate || done > 0;
        place_b(g, &block, element_of_b(g, done, part.column), packed_b);
        if (packed_a && g->transpose_a && block.k * g->lda > CACHED)
            multiply_in_bands(&block, packed_a);
        else
            multiply_block(&block);
    }
}

/* Small products pack on the stack. So do large ones, a strip at a time, if memory has run out. */
static void multiply_rectangle(const Gemm *g, Rectangle whole)
{
    _Alignas(CACHE_LINE) Real on_stack[DEPTH * STRIP];
    int64_t depth = round_up(min_i64(g->k, DEPTH), LANES);
    bool small = depth * round_up(min_i64(whole.columns, PANEL), STRIP) <= DEPTH * STRIP;
    Real *scratch = small ? NULL : scratch_alloc(sizeof(Real) * DEPTH * (PANEL + BAND));
    int64_t width = small || scratch ? PANEL : STRIP;
    for (int64_t done = 0; done < whole.columns; done += width) {
        Rectangle part = {whole.row, whole.rows, whole.column + done, min_i64(width, whole.columns - done)};
        multiply_panel(g, part, scratch ? scratch : on_stack, scratch ? scratch + DEPTH * PANEL : NULL);
    }
    if (scratch) scratch_free(scratch);
}

/* C as a grid of equal rectangles, numbered across. */
typedef struct {
    const Gemm *product;
    int64_t rows, columns, across;
} Grid;

static void multiply_cells(void *context, int64_t begin, int64_t end)
{
    const Grid *grid = context;
    const Gemm *g = grid->product;
    for (int64_t cell = begin; cell < end; cell++) {
        int64_t row = cell / grid->across * grid->rows, column = cell % grid->across * grid->columns;
        multiply_rectangle(g, (Rectangle){row, min_i64(grid->rows, g->m - row), column,
                                          min_i64(grid->columns, g->n - column)});
    }
}

/* Cutting across columns comes first, since each cut across rows packs B once more. */
static void multiply_in_parallel(const Gemm *g, int64_t tasks)
{
    int64_t columns = round_up(divide_up(g->n, tasks), STRIP);
    if (g->m > TILE_ROWS) columns = round_up(divide_up(g->n, divide_up(g->n, PANEL)), STRIP);
    int64_t across = divide_up(g->n, columns);
    int64_t down = min_i64(divide_up(tasks, across), round_up(divide_up(g->m, 4 * BAND), parallel_threads()));
    Grid grid = {g, round_up(divide_up(g->m, down), TILE_ROWS), columns, across};
    parallel_for(across * divide_up(g->m, grid.rows), 1, multiply_cells, &grid);
}

static Real dot(const Real *a, const Real *b, int64_t count)
{
    Vec sums[4] = {0};
    int64_t i = 0;
    for (; i + 4 * LANES <= count; i += 4 * LANES) {
        UNROLLED
        for (int j = 0; j < 4; j++)
            sums[j] = vec_fma(vec_load(a + i + j * LANES), vec_load(b + i + j * LANES), sums[j]);
    }
    for (; i < count; i += LANES) {
        int64_t width = min_i64(count - i, LANES);
        sums[0] = vec_fma(vec_load_first(a + i, width), vec_load_first(b + i, width), sums[0]);
    }
    return vec_sum((sums[0] + sums[1]) + (sums[2] + sums[3]));
}

/* A matrix times one column would fill one lane of each tile. */
static void multiply_by_column(void *context, int64_t begin, int64_t end)
{
    const Gemm *g = context;
    for (int64_t row = begin; row < end; row++) {
        Real *c = (Real *)g->c + row * g->ldc;
        *c = (Real)g->alpha * dot(element_of_a(g, row, 0), g->b, g->k) + (g->accumulate ? *c : 0);
    }
}

static void multiply_whole(const Gemm *g)
{
    /* Reading an operand costs about as much as a tile's worth of products with it. */
    double tasks = (double)max_i64(g->m, TILE_ROWS) * (double)max_i64(g->n, LANES) * (double)g->k / TASK_WORK;
    if (g->k == 0) {
        for (int64_t row = 0; row < g->m && !g->accumulate; row++)
            memset((Real *)g->c + row * g->ldc, 0, g->n * sizeof(Real));
    } else if (g->n == 1 && g->k >= LANES && !g->transpose_a && (g->transpose_b || g->ldb == 1)) {
        parallel_for(g->m, TASK_WORK / 4 / g->k, multiply_by_column, (void *)g);
    } else if (tasks < 2 || parallel_threads() == 1) {
        multiply_rectangle(g, (Rectangle){0, g->m, 0, g->n});
    } else {
        int64_t most = (g->m <= TILE_ROWS ? 1 : 8) * parallel_threads();
        multiply_in_parallel(g, tasks < (double)most ? (int64_t)tasks : most);
    }
}

/* A small C gives threads nothing to share, so a long sum is cut into pieces instead, by its length alone. */
enum { SMALL_RESULT = 256, MOST_PIECES = 16, SHORTEST_PIECE = 8192 };

typedef struct {
    const Gemm *product;
    int64_t length;
    Real sums[MOST_PIECES][SMALL_RESULT];
} Pieces;

static void multiply_pieces(void *context, int64_t begin, int64_t end)
{
    Pieces *pieces = context;
    const Gemm *g = pieces->product;
    for (int64_t i = begin; i < end; i++) {
        Gemm piece = *g;
        piece.k = min_i64(pieces->length, g->k - i * pieces->length);
        piece.a = element_of_a(g, 0, i * pieces->length);
        piece.b = element_of_b(g, i * pieces->length, 0);
        piece.c = pieces->sums[i];
        piece.ldc = g->n;
        piece.accumulate = false;
        multiply_whole(&piece);
    }
}

__attribute__((noinline)) static void multiply_in_pieces(const Gemm *g)
{
    Pieces pieces;
    pieces.product = g;
    pieces.length = max_i64(SHORTEST_PIECE, round_up(divide_up(g->k, MOST_PIECES), DEPTH));
    int64_t count = divide_up(g->k, pieces.length);
    parallel_for(count, 1, multiply_pieces, &pieces);
    for (int64_t at = 0; at < g->m * g->n; at++) {
        Real sum = 0, *c = (Real *)g->c + at / g->n * g->ldc + at % g->n;
        for (int64_t i = 0; i < count; i++) sum += pieces.sums[i][at];
        *c = g->accumulate ? *c + sum : sum;
    }
}

void TUNED(REAL(gemm))(const Gemm *g)
{
    if (g->m == 0 || g->n == 0) return;
    if (g->k >= 4 * SHORTEST_PIECE && g->m * g->n <= SMALL_RESULT)
        multiply_in_pieces(g);
    else
        multiply_whole(g);
}
