// What a file says of itself: mode, group, hints, view, size and positions.
// ranks: 1 2
#include <sys/stat.h>

#include "files.h"

static void hints(void) {
    MPI_Info info, used;
    struct stat facts;
    MPI_Info_create(&info);
    MPI_Info_set(info, "cb_buffer_size", rank ? "999" : "4096");
    MPI_Info_set(info, "cb_nodes", "nonsense");
    MPI_Info_set(info, "file_perm", "0600");
    MPI_Info_set(info, "unknown", "1");
    MPI_File file = open_with(WORLD, "data", SCRATCH, info);
    CHECK(stat("data", &facts) == 0 && (facts.st_mode & 0777) == 0600);
    MPI_Info_free(&info);
    MPI_Info_create(&info);
    MPI_Info_set(info, "collective_buffering", "false");
    MPI_File_set_info(file, info);
    MPI_File_get_info(file, &used);
    CHECK(info_has(used, "cb_buffer_size", "4096") && info_has(used, "cb_nodes", size == 1 ? "1" : "2"));
    CHECK(info_has(used, "filename", "data") && info_has(used, "file_perm", "0600") && info_has(used, "unknown", NULL));
    CHECK(info_has(used, "collective_buffering", "false") && info_has(used, "mpi_memory_alloc_kinds", "mpi,system"));
    CHECK(chdir("/") == 0);
    MPI_File_close(&file);
}

int main(void) {
    int mode, members, type_size;
    char name[MPI_MAX_DATAREP_STRING], text[4] = "";
    MPI_Offset disp;
    MPI_Group group;
    MPI_Datatype tile, etype, filetype;
    start();
    MPI_File file = open_scratch();
    MPI_File_get_amode(file, &mode);
    MPI_File_get_group(file, &group);
    MPI_Group_size(group, &members);
    CHECK(mode == SCRATCH && members == size);
    MPI_Group_free(&group);

    MPI_File_write_all(file, "abc", 3, MPI_CHAR, IGNORE);
    MPI_File_preallocate(file, 30);
    MPI_File_preallocate(file, 0);
    MPI_File_read_at(file, 0, text, 3, MPI_CHAR, IGNORE);
    CHECK(asked(MPI_File_get_size, file) == 30 && !strcmp(text, "abc"));

    tile = every(2, 5, MPI_INT);
    MPI_File_set_view(file, 8, MPI_INT, tile, "internal", MPI_INFO_NULL);
    MPI_Type_free(&tile);
    MPI_File_get_view(file, &disp, &etype, &filetype, name);
    MPI_Type_size(filetype, &type_size);
    CHECK(disp == 8 && etype == MPI_INT && type_size == 8 && !strcmp(name, "internal"));
    MPI_Type_free(&filetype);
    MPI_File_get_byte_offset(file, 3, &disp);
    MPI_File_seek(file, 0, MPI_SEEK_END);
    CHECK(disp == 32 && asked(MPI_File_get_position, file) == 3);
    MPI_File_seek(file, -2, MPI_SEEK_CUR);
    MPI_File_seek_shared(file, 1, MPI_SEEK_END);
    MPI_File_seek_shared(file, 2, MPI_SEEK_CUR);
    CHECK(asked(MPI_File_get_position, file) == 1 && asked(MPI_File_get_position_shared, file) == 6);
    MPI_File_close(&file);
    hints();
    return MPI_Finalize();
}
