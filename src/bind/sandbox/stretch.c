/* opsh.core.stretch: tensors of many gigabytes on a few megabytes of memory.
 *
 * Along one axis a tensor is three equal pieces. Stretched, it has a fourth piece, the filler, any number of
 * times between the first and the second. Every copy of the filler is the same pages mapped again. Far
 * inaccessible margins turn an offset that wrapped at 32 bits into a fault. */
#include "bind/mapping.h"
#include "bind/module.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static const char STRETCH[] = "stretched tensor";
/* 2^32 elements of 8 bytes. */
static const size_t MARGIN = (size_t)1 << 35;
enum { PIECES = 3, MOST_MAPPINGS = 20000 };

typedef struct {
    char *start;
    size_t size;
} Reservation;

typedef struct {
    size_t rows; /* the product of the axes before the stretched one */
    size_t piece_bytes;
    size_t times;
    const char *ends, *filler;
} Stretch;

static int reservation_collect(lua_State *L)
{
    Reservation *reservation = luaL_checkudata(L, 1, STRETCH);
    if (reservation->start && !mapping_outlives_finalizer(L)) {
        munmap(reservation->start, reservation->size);
        reservation->start = NULL;
    }
    return 0;
}

static bool map_own(char *at, const char *bytes, size_t count)
{
    if (mprotect(at, count, PROT_READ | PROT_WRITE) != 0) return false;
    memcpy(at, bytes, count);
    return true;
}

static bool map_row(char *at, const Stretch *stretch, size_t row, int file)
{
    size_t piece = stretch->piece_bytes;
    const char *ends = stretch->ends + row * PIECES * piece;
    char *middle = at + piece;
    for (size_t i = 0; i < stretch->times; i++) {
        void *mapped = mmap(middle + i * piece, piece, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, file,
                            (off_t)(row * piece));
        if (mapped == MAP_FAILED) return false;
    }
    memcpy(middle, stretch->filler + row * piece, piece);
    return map_own(at, ends, piece) &&
           map_own(middle + stretch->times * piece, ends + piece, (PIECES - 1) * piece);
}

static bool map_rows(char *at, const Stretch *stretch)
{
    int file = memfd_create("opsh filler", MFD_CLOEXEC);
    if (file < 0) return false;
    bool ok = ftruncate(file, (off_t)(stretch->rows * stretch->piece_bytes)) == 0;
    for (size_t row = 0; ok && row < stretch->rows; row++)
        ok = map_row(at + row * (stretch->times + PIECES) * stretch->piece_bytes, stretch, row, file);
    close(file);
    return ok;
}

static int stretch_tensor(lua_State *L)
{
    const Tensor *ends = check_tensor(L, 1), *filler = check_tensor(L, 2);
    lua_Integer axis = luaL_checkinteger(L, 3), times = luaL_checkinteger(L, 4);
    luaL_argcheck(L, axis >= 0 && axis < ends->shape.rank && ends->shape.size[axis] % PIECES == 0, 3,
                  "not an axis of three pieces");
    luaL_argcheck(L, tensor_bytes(ends) > 0 && tensor_bytes(ends) == PIECES * tensor_bytes(filler), 2,
                  "not one piece");
    luaL_argcheck(L, times >= 1, 4, "not positive");
    Stretch stretch = {.rows = 1, .times = (size_t)times, .ends = ends->data, .filler = filler->data};
    for (int i = 0; i < axis; i++) stretch.rows *= (size_t)ends->shape.size[i];
    stretch.piece_bytes = tensor_bytes(filler) / stretch.rows;
    if (stretch.times > MOST_MAPPINGS / stretch.rows ||
        stretch.piece_bytes % (size_t)sysconf(_SC_PAGESIZE) != 0)
        return 0;

    Shape shape = ends->shape;
    shape.size[axis] = shape.size[axis] / PIECES * (times + PIECES);
    Reservation *reservation = push_mapping(L, sizeof *reservation, STRETCH);
    size_t size = tensor_bytes(filler) * (stretch.times + PIECES) + 2 * MARGIN;
    char *start = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (start == MAP_FAILED) return 0;
    *reservation = (Reservation){start, size};
    if (!map_rows(start + MARGIN, &stretch)) return 0;
    push_mapped_tensor(L, start + MARGIN, ends->dtype, &shape);
    return 1;
}

static int open_stretch(lua_State *L)
{
    static const luaL_Reg functions[] = {{"tensor", stretch_tensor}, {NULL, NULL}};
    if (luaL_newmetatable(L, STRETCH)) {
        lua_pushcfunction(L, reservation_collect);
        lua_setfield(L, -2, "__gc");
    }
    luaL_newlib(L, functions);
    return 1;
}

CORE_MODULE(stretch, open_stretch)
