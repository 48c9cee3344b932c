/* opsh.core.zip: reading zip archives with libzip, and the checksum that writing one needs. */
#include "base/parallel.h"
#include "bind/module.h"
#include "bind/system/file.h"

#include <errno.h>
#include <zip.h>
#include <zlib.h>

#define ARCHIVE "zip archive"

enum { READ_CHUNK = 1 << 18, CRC_PARTS = 64, SMALLEST_CRC_PART = 1 << 17 };

/* One member is open at a time. */
typedef struct {
    const void *tag; /* holds even if a script swaps metatables */
    zip_t *zip;
    zip_file_t *member;
} Archive;

static const char archive_tag = 0;

static Archive *check_archive(lua_State *L)
{
    Archive *archive = lua_touserdata(L, 1);
    luaL_argexpected(L, archive && lua_rawlen(L, 1) == sizeof *archive && archive->tag == &archive_tag, 1,
                     ARCHIVE);
    return archive;
}

static zip_t *check_zip(lua_State *L)
{
    zip_t *zip = check_archive(L)->zip;
    luaL_argcheck(L, zip, 1, "the archive is closed");
    return zip;
}

static const char *cause_of(zip_error_t *error)
{
    return zip_error_code_zip(error) == ZIP_ER_MEMORY ? "not enough memory" : zip_error_strerror(error);
}

static void close_member(Archive *archive)
{
    if (archive->member) zip_fclose(archive->member);
    archive->member = NULL;
}

static int archive_close(lua_State *L)
{
    Archive *archive = check_archive(L);
    close_member(archive);
    if (archive->zip) zip_discard(archive->zip);
    archive->zip = NULL;
    return 0;
}

static void set_size(lua_State *L, const char *field, zip_uint64_t size)
{
    lua_pushinteger(L, size > LUA_MAXINTEGER ? LUA_MAXINTEGER : (lua_Integer)size);
    lua_setfield(L, -2, field);
}

static int archive_members(lua_State *L)
{
    zip_int64_t count = zip_get_num_entries(check_zip(L), 0);
    lua_newtable(L);
    for (zip_int64_t i = 0; i < count; i++) {
        lua_createtable(L, 0, 4);
        zip_t *zip = check_zip(L); /* any allocation may run a finalizer that closes it */
        zip_stat_t member;
        if (zip_stat_index(zip, (zip_uint64_t)i, 0, &member) != 0)
            raise_cause(L, cause_of(zip_get_error(zip)));
        lua_pushstring(L, member.name);
        lua_setfield(L, -2, "name");
        set_size(L, "size", member.size);
        set_size(L, "packed_size", member.comp_size);
        set_size(L, "method", member.comp_method);
        lua_rawseti(L, -2, i + 1);
    }
    return 1;
}

static int archive_select(lua_State *L)
{
    zip_t *zip = check_zip(L);
    zip_uint64_t index = (zip_uint64_t)luaL_checkinteger(L, 2) - 1;
    Archive *archive = check_archive(L);
    close_member(archive);
    archive->member = zip_fopen_index(zip, index, 0);
    if (!archive->member) raise_cause(L, cause_of(zip_get_error(zip)));
    return 0;
}

/* Returns how many bytes there were. In chunks, so that each is still in the cache for its checksum. */
static size_t read_member(lua_State *L, char *bytes, size_t size)
{
    zip_file_t *member = check_archive(L)->member;
    luaL_argcheck(L, member, 1, "no member is selected");
    size_t done = 0;
    while (done < size) {
        zip_int64_t got =
            zip_fread(member, bytes + done, size - done < READ_CHUNK ? size - done : READ_CHUNK);
        if (got < 0) raise_cause(L, cause_of(zip_file_get_error(member)));
        if (got == 0) break;
        done += (size_t)got;
    }
    return done;
}

static int archive_read(lua_State *L)
{
    lua_Integer size = luaL_checkinteger(L, 2);
    luaL_argcheck(L, size >= 0, 2, "the size is negative");
    luaL_Buffer buffer;
    char *bytes = luaL_buffinitsize(L, &buffer, (size_t)size);
    luaL_pushresultsize(&buffer, read_member(L, bytes, (size_t)size));
    return 1;
}

static int archive_fill(lua_State *L)
{
    Tensor *tensor = check_destination(L, 2);
    if (read_member(L, tensor->data, tensor_bytes(tensor)) < tensor_bytes(tensor))
        raise_cause(L, "truncated: it unpacks to less than its stated size");
    return 0;
}

static Archive *push_archive(lua_State *L)
{
    static const luaL_Reg methods[] = {
        {"members", archive_members},
        {"select", archive_select},
        {"read", archive_read},
        {"fill", archive_fill},
        {"__close", archive_close},
        {"__gc", archive_close},
        {NULL, NULL},
    };
    Archive *archive = lua_newuserdatauv(L, sizeof *archive, 0);
    *archive = (Archive){.tag = &archive_tag};
    luaL_newlib(L, methods);
    lua_pushvalue(L, -1);
    lua_setfield(L, -2, "__index");
    lua_setmetatable(L, -2);
    return archive;
}

static int zip_open_archive(lua_State *L)
{
    const char *path = check_path(L, 1);
    Archive *archive = push_archive(L);
    int code = 0;
    errno = 0;
    /* ZIP_CHECKCONS is left out: it refuses the sound archives of some writers. Checksums still count.
     */
    archive->zip = zip_open(path, ZIP_RDONLY, &code);
    if (archive->zip) return 1;
    /* For this code libzip 1.11 puts a detail of its own in errno, which may equal ENOMEM. */
    if (code == ZIP_ER_INCONS)
        raise_cause(L, "a damaged or truncated zip archive: its directory is inconsistent");
    /* libzip takes a directory that it has no memory to read for none. */
    if (errno == ENOMEM) raise_cause(L, "not enough memory");
    zip_error_t cause;
    zip_error_init_with_code(&cause, code);
    Error error;
    error_format(&error, ERROR_INVALID_ARGUMENT, "%s",
                 code == ZIP_ER_NOZIP ? "not a zip archive, or a truncated one" : zip_error_strerror(&cause));
    zip_error_fini(&cause);
    raise_cause(L, error.message);
}

typedef struct {
    Piece piece;
    int64_t part_size;
    uLong crcs[CRC_PARTS];
} Checksum;

static int64_t size_of_part(const Checksum *sum, int64_t part)
{
    return min_i64(sum->part_size, (int64_t)sum->piece.size - part * sum->part_size);
}

static void sum_parts(void *context, int64_t begin, int64_t end)
{
    Checksum *sum = context;
    const Bytef *bytes = sum->piece.bytes;
    for (int64_t i = begin; i < end; i++)
        sum->crcs[i] = crc32_z(0, bytes + i * sum->part_size, (size_t)size_of_part(sum, i));
}

static uLong extend_crc(uLong crc, Piece piece)
{
    Checksum sum = {.piece = piece,
                    .part_size = max_i64(SMALLEST_CRC_PART, divide_up((int64_t)piece.size, CRC_PARTS))};
    int64_t parts = divide_up((int64_t)piece.size, sum.part_size);
    parallel_for(parts, 1, sum_parts, &sum);
    for (int64_t i = 0; i < parts; i++) crc = crc32_combine(crc, sum.crcs[i], size_of_part(&sum, i));
    return crc;
}

static int zip_checksum(lua_State *L)
{
    luaL_checktype(L, 1, LUA_TTABLE);
    uLong crc = 0;
    size_t size = 0;
    for (lua_Integer i = 1; i <= (lua_Integer)lua_rawlen(L, 1); i++) {
        Piece piece = check_piece(L, 1, i);
        crc = extend_crc(crc, piece);
        size += piece.size;
    }
    lua_pushinteger(L, (lua_Integer)crc);
    lua_pushinteger(L, (lua_Integer)size);
    return 2;
}

static int open_zip(lua_State *L)
{
    static const luaL_Reg functions[] = {
        {"open", zip_open_archive}, {"checksum", zip_checksum}, {NULL, NULL}};
    luaL_newlib(L, functions);
    return 1;
}

CORE_MODULE(zip, open_zip)
