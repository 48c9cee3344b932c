#include "base/output.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST_LINKS = 40 };

static bool fail_with(int code)
{
    errno = code;
    return false;
}

/* Sets `path` to `name` as seen from the folder that holds `neighbour`. */
static bool name_beside(char *path, const char *neighbour, const char *name)
{
    const char *slash = strrchr(neighbour, '/');
    size_t folder = slash && name[0] != '/' ? (size_t)(slash + 1 - neighbour) : 0, size = strlen(name) + 1;
    if (folder + size > PATH_MAX) return fail_with(ENAMETOOLONG);
    memmove(path, neighbour, folder);
    memcpy(path + folder, name, size);
    return true;
}

/* Unlike realpath, this also follows a link to a file that does not exist yet. */
static bool follow_links(char *target, const char *path)
{
    if (!name_beside(target, "", path)) return false;
    for (int links = 0; links < MOST_LINKS; links++) {
        char link[PATH_MAX];
        ssize_t length = readlink(target, link, sizeof link - 1);
        if (length < 0) return true;
        link[length] = '\0';
        if (!name_beside(target, target, link)) return false;
    }
    return fail_with(ELOOP);
}

static bool create_temporary(Output *output, mode_t mode)
{
    for (int attempt = 0;; attempt++) {
        char name[48];
        snprintf(name, sizeof name, ".opsh-%d-%d.tmp", (int)getpid(), attempt);
        if (!name_beside(output->temporary, output->target, name)) return false;
        output->descriptor = open(output->temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
        if (output->descriptor >= 0 || errno != EEXIST) return output->descriptor >= 0;
    }
}

/* The standard stream that already writes to this file, or NULL. Replacing the file would lose its text. */
static FILE *stream_into(const struct stat *file)
{
    FILE *streams[] = {stdout, stderr};
    for (int i = 0; i < 2; i++) {
        struct stat own;
        if (fstat(fileno(streams[i]), &own) == 0 && own.st_dev == file->st_dev && own.st_ino == file->st_ino)
            return streams[i];
    }
    return NULL;
}

static bool open_directly(Output *output, const char *path, FILE *stream)
{
    if (stream && fflush(stream) != 0) return false;
    output->temporary[0] = '\0';
    output->descriptor =
        stream ? fcntl(fileno(stream), F_DUPFD_CLOEXEC, 0) : open(path, O_WRONLY | O_CLOEXEC);
    return output->descriptor >= 0;
}

bool output_open(Output *output, const char *path)
{
    struct stat old;
    if (stat(path, &old) != 0)
        return errno == ENOENT && follow_links(output->target, path) && create_temporary(output, 0666);
    FILE *stream = stream_into(&old);
    if (stream || !S_ISREG(old.st_mode)) return open_directly(output, path, stream);
    /* A rename would replace even a write-protected file. */
    if (access(path, W_OK) != 0 || !follow_links(output->target, path) || !create_temporary(output, 0600))
        return false;
    return fchmod(output->descriptor, old.st_mode & 0777) == 0 || output_close(output, false);
}

/* Blocks that are allocated at once are quicker to fill, and ext4 then starts no flush at the rename. */
void output_reserve(Output *output, size_t size)
{
    if (output->temporary[0]) (void)fallocate(output->descriptor, FALLOC_FL_KEEP_SIZE, 0, (off_t)size);
}

bool output_write(Output *output, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t written = write(output->descriptor, (const char *)bytes + done, size - done);
        if (written < 0 && errno != EINTR) return false;
        if (written > 0) done += (size_t)written;
    }
    return true;
}

bool output_close(Output *output, bool complete)
{
    int cause = errno;
    bool replaces = output->temporary[0] != '\0';
    bool closed = close(output->descriptor) == 0;
    if (complete && closed && (!replaces || rename(output->temporary, output->target) == 0)) return true;
    if (complete) cause = errno;
    if (replaces) unlink(output->temporary);
    return fail_with(cause);
}
