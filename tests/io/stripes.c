// A new file gets the stripes that its hints ask for, and each has one aggregator. This program stands in for Lustre.
// ranks: 4
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include "files.h"

enum { UNIT = 128 << 10, STRIPES = 2, COUNT = 3 * UNIT / sizeof(int) };

/* `lov_user_md_v1`, as rank 0 has set it. */
static struct {
    uint32_t magic, pattern;
    uint64_t object[2];
    uint32_t unit;
    uint16_t count, first_target;
} layout;
static int is_watching, writes;

int ioctl(int descriptor, unsigned long request, ...) {
    va_list rest;
    va_start(rest, request);
    void *argument = va_arg(rest, void *);
    va_end(rest);
    if (request != _IOW('f', 154, long)) return syscall(SYS_ioctl, descriptor, request, argument);
    CHECK(rank == 0 && !layout.magic && fcntl(descriptor, F_GETFL) & O_ASYNC);
    memcpy(&layout, argument, sizeof layout);
    return 0;
}

ssize_t fgetxattr(int descriptor, const char *name, void *value, size_t room) {
    if (strcmp(name, "lustre.lov") || !layout.magic) return errno = ENODATA, -1;
    if (room) memcpy(value, &layout, sizeof layout);
    return sizeof layout;
}

ssize_t pwrite(int descriptor, const void *data, size_t len, off_t offset) {
    CHECK(!is_watching || (len == UNIT && offset % UNIT == 0 && offset / UNIT % STRIPES * size / STRIPES == rank));
    writes += is_watching;
    return syscall(SYS_pwrite64, descriptor, data, len, offset);
}

static int hint(MPI_File file, const char *key) {
    MPI_Info info;
    char text[32] = "0";
    MPI_File_get_info(file, &info);
    MPI_Info_get_string(info, key, &(int){sizeof text}, text, &(int){0});
    MPI_Info_free(&info);
    return atoi(text);
}

int main(void) {
    static int out[COUNT], in[COUNT];
    MPI_Info info;
    start();
    MPI_Info_create(&info);
    set_number(info, "striping_unit", UNIT - 1000), set_number(info, "striping_factor", STRIPES);
    set_number(info, "cb_nodes", STRIPES);
    MPI_File file = open_with(WORLD, "data", MPI_MODE_CREATE | MPI_MODE_EXCL | MPI_MODE_RDWR, info);
    CHECK(rank > 0 || (layout.magic == 0x0bd10bd0 && layout.pattern == 1 && layout.first_target == 0xffff));
    for (int nth = 0; nth < COUNT; nth++) out[nth] = size * nth + rank;
    view(file, rank * sizeof(int), MPI_INT, every(1, size, MPI_INT));
    is_watching = 1;
    MPI_File_write_all(file, out, COUNT, MPI_INT, IGNORE);
    is_watching = 0;
    CHECK(writes == (rank % 2 ? 0 : 3 * size / STRIPES));
    MPI_File_read_at_all(file, 0, in, COUNT, MPI_INT, IGNORE);
    CHECK(!memcmp(in, out, sizeof in));
    MPI_File_close(&file);

    /* A file that exists keeps its stripes. */
    set_number(info, "striping_factor", 9);
    CHECK_FAILS(MPI_ERR_FILE_EXISTS, MPI_File_open(WORLD, "data", SCRATCH | MPI_MODE_EXCL, info, &file));
    file = open_with(WORLD, "data", SCRATCH, info);
    CHECK(hint(file, "striping_unit") == UNIT && hint(file, "striping_factor") == STRIPES);
    MPI_File_close(&file);
    return MPI_Finalize();
}
