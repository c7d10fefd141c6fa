/* Refuses every byte-range lock on NFS, as a server with no lock daemon does. Linux's own server always has one. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdarg.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <unistd.h>

int fcntl(int descriptor, int command, ...) {
    va_list rest;
    va_start(rest, command);
    void *argument = va_arg(rest, void *);
    va_end(rest);
    struct statfs facts;
    int is_lock = command == F_OFD_SETLK || command == F_OFD_SETLKW;
    if (is_lock && fstatfs(descriptor, &facts) == 0 && facts.f_type == NFS_SUPER_MAGIC) return errno = ENOLCK, -1;
    return (int)syscall(SYS_fcntl, descriptor, command, argument);
}
