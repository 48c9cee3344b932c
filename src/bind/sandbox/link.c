/* opsh.core.link: the way to a server in another program, such as Python.
 *
 * A server is reached through one socket, which all forks of this process share. It carries only requests for
 * a session: a socket and a file in memory, which belong to the one process that asked. */
#include "bind/module.h"
#include "bind/system/file.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

static const char LINK[] = "link";
enum { MOST_WORDS = 8, CHUNK_BYTES = 1 << 16, FAREWELL_MILLISECONDS = 2000 };

typedef struct {
    int socket;
    int memory;    /* a session's */
    pid_t starter; /* of a server */
} Link;

static int open_files;

static Link *push_link(lua_State *L)
{
    Link *link = lua_newuserdatauv(L, sizeof *link, 0);
    *link = (Link){.socket = -1, .memory = -1};
    luaL_setmetatable(L, LINK);
    return link;
}

static void hold(int *field, int file)
{
    *field = file;
    open_files += file >= 0;
}

static void release(int *field)
{
    open_files -= *field >= 0;
    if (*field >= 0) close(*field);
    *field = -1;
}

/* Returns the other end. */
static int open_socket(lua_State *L, Link *link, int type)
{
    int ends[2];
    if (socketpair(AF_UNIX, type | SOCK_CLOEXEC, 0, ends) != 0) raise_cause(L, strerror(errno));
    hold(&link->socket, ends[0]);
    return ends[1];
}

/* The server is nobody's child, so that a fork of this process lacks nothing. Returns an errno, or 0. */
static int spawn_orphan(char *const *words, int input)
{
    int status = 0;
    pid_t child = fork();
    if (child < 0) return errno;
    if (child == 0) {
        dup2(input, STDIN_FILENO);
        _exit(posix_spawnp(&child, words[0], NULL, NULL, words, environ));
    }
    while (waitpid(child, &status, 0) < 0 && errno == EINTR) continue;
    return WEXITSTATUS(status);
}

static int link_start(lua_State *L)
{
    const char *words[MOST_WORDS + 1] = {check_path(L, 1)};
    for (int i = 1; i < lua_gettop(L) && i < MOST_WORDS; i++) words[i] = check_path(L, i + 1);
    Link *link = push_link(L);
    int other_end = open_socket(L, link, SOCK_SEQPACKET);
    fflush(NULL);
    int error = spawn_orphan((char *const *)words, other_end);
    close(other_end);
    if (error) raise_cause(L, strerror(error));
    link->starter = getpid();
    return 1;
}

static int link_open_session(lua_State *L)
{
    const Link *server = luaL_checkudata(L, 1, LINK);
    Link *session = push_link(L);
    hold(&session->memory, memfd_create("opsh tensors", MFD_CLOEXEC));
    if (session->memory < 0) raise_cause(L, strerror(errno));
    const int files[] = {open_socket(L, session, SOCK_STREAM), session->memory, STDOUT_FILENO, STDERR_FILENO};
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof files)] = {0};
    struct iovec byte = {.iov_base = "+", .iov_len = 1};
    struct msghdr message = {
        .msg_iov = &byte, .msg_iovlen = 1, .msg_control = control, .msg_controllen = sizeof control};
    struct cmsghdr *header = CMSG_FIRSTHDR(&message);
    *header = (struct cmsghdr){CMSG_LEN(sizeof files), SOL_SOCKET, SCM_RIGHTS};
    memcpy(CMSG_DATA(header), files, sizeof files);
    /* If the server has gone, the session is found closed. */
    while (sendmsg(server->socket, &message, MSG_NOSIGNAL) < 0 && errno == EINTR) continue;
    close(files[0]);
    return 1;
}

static int link_send(lua_State *L)
{
    const Link *link = luaL_checkudata(L, 1, LINK);
    size_t size;
    const char *bytes = luaL_checklstring(L, 2, &size);
    fflush(stdout); /* what the server prints comes after this */
    while (size > 0) {
        ssize_t count = send(link->socket, bytes, size, MSG_NOSIGNAL);
        if (count < 0 && errno != EINTR) break;
        bytes += max_i64(count, 0);
        size -= (size_t)max_i64(count, 0);
    }
    return 0;
}

static int link_receive(lua_State *L)
{
    const Link *link = luaL_checkudata(L, 1, LINK);
    int milliseconds = (int)luaL_checkinteger(L, 2);
    char bytes[CHUNK_BYTES];
    bool has_news = poll(&(struct pollfd){.fd = link->socket, .events = POLLIN}, 1, milliseconds) > 0;
    ssize_t count = has_news ? recv(link->socket, bytes, sizeof bytes, MSG_DONTWAIT) : 0;
    if (link->socket < 0 || (has_news && count <= 0)) return 0;
    lua_pushlstring(L, bytes, (size_t)count);
    return 1;
}

static void transfer(lua_State *L, const Tensor *tensor, bool is_write)
{
    const Link *link = luaL_checkudata(L, 1, LINK);
    off_t offset = luaL_checkinteger(L, 2);
    for (size_t done = 0, size = tensor_bytes(tensor); done < size;) {
        char *data = (char *)tensor->data + done;
        ssize_t count = is_write ? pwrite(link->memory, data, size - done, offset + (off_t)done)
                                 : pread(link->memory, data, size - done, offset + (off_t)done);
        if (count <= 0) raise_message(L, "cannot share a tensor: %s", strerror(count < 0 ? errno : EIO));
        done += (size_t)count;
    }
}

static int link_write(lua_State *L)
{
    const Tensor *tensor = check_tensor(L, 3);
    transfer(L, tensor, true);
    lua_pushinteger(L, (lua_Integer)tensor_bytes(tensor));
    return 1;
}

static int link_read(lua_State *L)
{
    Tensor *tensor = check_destination(L, 3);
    transfer(L, tensor, false);
    uint8_t *bytes = tensor->data;
    for (int64_t i = 0; tensor->dtype == DTYPE_BOOL && i < tensor->numel; i++) bytes[i] = bytes[i] != 0;
    return 0;
}

static int link_close(lua_State *L)
{
    Link *link = luaL_checkudata(L, 1, LINK);
    if (link->starter == getpid() && shutdown(link->socket, SHUT_WR) == 0)
        poll(&(struct pollfd){.fd = link->socket, .events = POLLIN}, 1, FAREWELL_MILLISECONDS);
    release(&link->socket);
    release(&link->memory);
    return 0;
}

static int link_hand_over(lua_State *L)
{
    const Link *link = luaL_checkudata(L, 1, LINK);
    fcntl(link->socket, F_SETFD, 0);
    lua_pushinteger(L, link->socket);
    return 1;
}

static int link_take_over(lua_State *L)
{
    int file = (int)luaL_checkinteger(L, 1);
    fcntl(file, F_SETFD, FD_CLOEXEC);
    hold(&push_link(L)->socket, file);
    return 1;
}

static int link_count_files(lua_State *L)
{
    lua_pushinteger(L, open_files);
    return 1;
}

static int link_address(lua_State *L)
{
    lua_pushinteger(L, (lua_Integer)(uintptr_t)check_tensor(L, 1)->data);
    return 1;
}

static int open_link(lua_State *L)
{
    static const luaL_Reg methods[] = {
        {"__gc", link_close}, {"close", link_close},     {"open_session", link_open_session},
        {"send", link_send},  {"receive", link_receive}, {"hand_over", link_hand_over},
        {"read", link_read},  {"write", link_write},     {NULL, NULL},
    };
    static const luaL_Reg functions[] = {
        {"start", link_start},
        {"take_over", link_take_over},
        {"count_files", link_count_files},
        {"address", link_address},
        {NULL, NULL},
    };
    module_define_class(L, LINK, methods);
    luaL_newlib(L, functions);
    return 1;
}

CORE_MODULE(link, open_link)
