/* What the tests of files share. */
#include <unistd.h>

#include "check.h"

#define IGNORE MPI_STATUS_IGNORE
#define SCRATCH (MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE)

/* Its errors end the job. */
static inline MPI_File open_with(MPI_Comm comm, const char *name, int mode, MPI_Info info) {
    MPI_File file;
    CHECK(MPI_File_open(comm, name, mode, info, &file) == MPI_SUCCESS);
    MPI_File_set_errhandler(file, MPI_ERRORS_ARE_FATAL);
    return file;
}

static inline MPI_File open_scratch(void) { return open_with(WORLD, "data", SCRATCH, MPI_INFO_NULL); }

static inline void view(MPI_File file, MPI_Offset disp, MPI_Datatype etype, MPI_Datatype filetype) {
    MPI_File_set_view(file, disp, etype, filetype, "native", MPI_INFO_NULL);
}

static inline MPI_Datatype committed(MPI_Datatype type) {
    MPI_Type_commit(&type);
    return type;
}

/* `count` items in every `period`. */
static inline MPI_Datatype every(int count, int period, MPI_Datatype item) {
    MPI_Datatype block, tile;
    MPI_Aint lower, extent;
    MPI_Type_get_extent(item, &lower, &extent);
    MPI_Type_contiguous(count, item, &block);
    MPI_Type_create_resized(block, 0, period * extent, &tile);
    MPI_Type_free(&block);
    return committed(tile);
}

static inline MPI_Offset asked(int (*query)(MPI_File, MPI_Offset *), MPI_File file) {
    MPI_Offset answer = -1;
    query(file, &answer);
    return answer;
}

static inline void set_number(MPI_Info info, const char *key, int value) {
    char text[16];
    snprintf(text, sizeof text, "%d", value);
    MPI_Info_set(info, key, text);
}
