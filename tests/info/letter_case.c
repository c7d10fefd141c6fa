// Data representations and the values of hints work in any letter case, and a hint that was set reads back.
// ranks: 2
#include "io/files.h"

static MPI_Info info_of(const char *key, const char *value) {
    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, key, value);
    return info;
}

static int five_bytes(MPI_Datatype type, MPI_Aint *extent, void *state) { return *extent = 5, MPI_SUCCESS; }

static int view_is_named(MPI_File file, const char *given, const char *reported) {
    char name[MPI_MAX_DATAREP_STRING];
    MPI_Offset disp;
    MPI_Datatype etype, filetype;
    if (MPI_File_set_view(file, 8, MPI_INT, MPI_INT, given, MPI_INFO_NULL) != MPI_SUCCESS) return 0;
    MPI_File_get_view(file, &disp, &etype, &filetype, name);
    return disp == 8 && !strcmp(name, reported);
}

static void representations(MPI_File file) {
    CHECK(view_is_named(file, rank ? "NATIVE" : "native ", "native") && view_is_named(file, "Internal", "internal"));
    CHECK(view_is_named(file, "EXTERNAL32", "external32"));
    MPI_Register_datarep("Wide", NULL, NULL, five_bytes, NULL);
    CHECK(view_is_named(file, "WIDE", "Wide"));
    CHECK(MPI_Register_datarep("wide", NULL, NULL, five_bytes, NULL) == MPI_SUCCESS);
    CHECK(view_is_named(file, "wide", "wide") && view_is_named(file, "Wide", "Wide"));
    CHECK_FAILS(MPI_ERR_UNSUPPORTED_DATAREP, MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "WIDE", MPI_INFO_NULL));

    char packed[4];
    int value = 7, back = 0;
    MPI_Aint len, position = 0;
    CHECK(MPI_Pack_external_size("External32", 1, MPI_INT, &len) == MPI_SUCCESS);
    MPI_Pack_external("EXTERNAL32", &value, 1, MPI_INT, packed, len, &position);
    position = 0;
    MPI_Unpack_external("EXTERNAL32", packed, len, &position, &back, 1, MPI_INT);
    CHECK(packed[3] == 7 && back == 7);
}

static int file_reports(MPI_File file, const char *key, const char *given, const char *reported) {
    MPI_Info used;
    MPI_File_set_info(file, info_of(key, given));
    MPI_File_set_info(file, info_of("cb_nodes", "1"));
    MPI_File_get_info(file, &used);
    return info_has(used, key, reported);
}

static void file_hints(MPI_File file) {
    const char *keys[] = {"romio_cb_read", "romio_cb_write", "romio_ds_read", "romio_ds_write"};
    for (int i = 0; i < 4; i++) {
        CHECK(file_reports(file, keys[i], "DISABLE", "disable") && file_reports(file, keys[i], " Enable\r", "enable"));
        CHECK(file_reports(file, keys[i], "enabel", "enable") && file_reports(file, keys[i], "False", "disable"));
        CHECK(file_reports(file, keys[i], "AUTOMATIC", "automatic"));
    }
    CHECK(file_reports(file, "collective_buffering", "FALSE", "false"));
    CHECK(file_reports(file, "collective_buffering", "True", "true"));
    CHECK(file_reports(file, "mpi_assert_memory_alloc_kinds", "SYSTEM", "SYSTEM"));
}

static void windows_and_communicators(void) {
    MPI_Win window;
    MPI_Comm comm;
    MPI_Info used, info = info_of("mpi_assert_memory_alloc_kinds", "System,MPI:Alloc_Mem");
    MPI_Info_set(info, "no_locks", "TRUE");
    MPI_Info_set(info, "accumulate_ordering", "RAR,Waw");
    MPI_Info_set(info, "accumulate_ops", "SAME_OP");
    MPI_Info_set(info, "mpi_assert_no_any_tag", "True");
    MPI_Win_create_dynamic(info, WORLD, &window);
    MPI_Win_get_info(window, &used);
    CHECK(info_has(used, "no_locks", "true") && info_has(used, "accumulate_ordering", "rar,waw"));
    CHECK(info_has(used, "accumulate_ops", "same_op"));
    CHECK(info_has(used, "mpi_assert_memory_alloc_kinds", "System,MPI:Alloc_Mem"));
    MPI_Win_free(&window);

    MPI_Comm_dup_with_info(WORLD, info, &comm);
    MPI_Comm_get_info(comm, &used);
    CHECK(info_has(used, "mpi_assert_no_any_tag", "true"));
    CHECK(info_has(used, "mpi_assert_memory_alloc_kinds", "System,MPI:Alloc_Mem"));
    MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_HW_GUIDED, 0, info_of("mpi_hw_resource_type", "HWLOC://MACHINE"), &comm);
    CHECK(comm != MPI_COMM_NULL);
}

static void sessions(void) {
    MPI_Session session;
    MPI_Info used, info = info_of("thread_level", "MPI_THREAD_FUNNELLED");
    CHECK_FAILS(MPI_ERR_INFO_VALUE, MPI_Session_init(info, MPI_ERRORS_RETURN, &session));
    MPI_Info_set(info, "thread_level", "mpi_thread_funneled");
    MPI_Info_set(info, "mpi_memory_alloc_kinds", "MPI:WIN_ALLOCATE");
    MPI_Session_init(info, MPI_ERRORS_ARE_FATAL, &session);
    MPI_Session_get_info(session, &used);
    CHECK(info_has(used, "thread_level", "MPI_THREAD_FUNNELED"));
    CHECK(info_has(used, "mpi_memory_alloc_kinds", "mpi,system,mpi:win_allocate"));
    MPI_Session_finalize(&session);
}

int main(void) {
    sessions();
    start();
    MPI_File file = open_scratch();
    MPI_File_set_errhandler(file, MPI_ERRORS_RETURN);
    representations(file);
    file_hints(file);
    MPI_File_close(&file);
    windows_and_communicators();
    return MPI_Finalize();
}
