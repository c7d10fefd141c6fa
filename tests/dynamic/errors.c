// A spawn, port or name that cannot work is an error on every member, and the job goes on.
// ranks: 1 3
#include "jobs.h"

static int try_spawn(char *program, int count, const char *key, const char *value) {
    MPI_Comm children;
    MPI_Info info;
    int codes[2] = {0, 0};
    MPI_Info_create(&info);
    MPI_Info_set(info, key, value);
    int code = MPI_Comm_spawn(program, MPI_ARGV_NULL, count, info, 0, WORLD, &children, codes);
    CHECK(children == MPI_COMM_NULL && (count != 2 || !program || (codes[0] == MPI_ERR_SPAWN && codes[1] == codes[0])));
    MPI_Info_free(&info);
    return code;
}

int main(int argc, char **argv) {
    MPI_Comm comm = WORLD;
    char port[MPI_MAX_PORT_NAME], service[40];
    start();
    return_errors();
    CHECK_FAILS(MPI_ERR_SPAWN, try_spawn("no-such-program", 2, "ignored", "key"));
    CHECK_FAILS(MPI_ERR_SPAWN, try_spawn("true", 2, "it", "never calls MPI_Init"));
    CHECK_FAILS(MPI_ERR_SPAWN, try_spawn(argv[0], 2, "wdir", "/no/such/folder"));
    CHECK_FAILS(MPI_ERR_SPAWN, try_spawn(argv[0], 2, "host", "elsewhere.invalid"));
    CHECK_FAILS(MPI_ERR_SPAWN, try_spawn(argv[0], 2, "soft", "3:9"));
    for (int count = -1; count <= 0; count++) CHECK_FAILS(rank ? MPI_ERR_SPAWN : MPI_ERR_ARG, try_spawn("true", count, "a", "b"));
    CHECK_FAILS(rank ? MPI_ERR_SPAWN : MPI_ERR_ARG, try_spawn(NULL, 2, "a", "b"));
    CHECK_FAILS(MPI_ERR_ROOT, MPI_Comm_spawn("true", NULL, 1, MPI_INFO_NULL, size, WORLD, &comm, MPI_ERRCODES_IGNORE));

    CHECK_FAILS(MPI_ERR_PORT, MPI_Comm_connect("nonsense", MPI_INFO_NULL, 0, WORLD, &comm));
    CHECK_FAILS(MPI_ERR_PORT, MPI_Comm_accept("", MPI_INFO_NULL, 0, WORLD, &comm));
    MPI_Open_port(MPI_INFO_NULL, port);
    CHECK(strlen(port) < 256);
    MPI_Info hurry;
    MPI_Info_create(&hurry);
    MPI_Info_set(hurry, "timeout", "0.01");
    CHECK_FAILS(MPI_ERR_PORT, MPI_Comm_connect(port, hurry, 0, WORLD, &comm));
    CHECK(MPI_Close_port(port) == MPI_SUCCESS);
    CHECK_FAILS(MPI_ERR_PORT, MPI_Close_port(port));
    CHECK_FAILS(MPI_ERR_PORT, MPI_Comm_connect(port, MPI_INFO_NULL, 0, WORLD, &comm));
    CHECK_FAILS(MPI_ERR_PORT, MPI_Comm_accept(port, MPI_INFO_NULL, 0, WORLD, &comm));
    CHECK_FAILS(MPI_ERR_ARG, MPI_Open_port(MPI_INFO_NULL, NULL));

    sprintf(service, "errors %d", getpid());
    CHECK_FAILS(MPI_ERR_NAME, MPI_Lookup_name(service, MPI_INFO_NULL, port));
    CHECK_FAILS(MPI_ERR_SERVICE, MPI_Unpublish_name(service, MPI_INFO_NULL, "one"));
    for (int round = 0; round < 2; round++) {
        CHECK(MPI_Publish_name(service, MPI_INFO_NULL, "one") == MPI_SUCCESS);
        CHECK_FAILS(MPI_ERR_SERVICE, MPI_Publish_name(service, MPI_INFO_NULL, "two"));
        CHECK_FAILS(MPI_ERR_SERVICE, MPI_Unpublish_name(service, MPI_INFO_NULL, "two"));
        CHECK(MPI_Unpublish_name(service, MPI_INFO_NULL, "one") == MPI_SUCCESS);
        CHECK_FAILS(MPI_ERR_NAME, MPI_Lookup_name(service, MPI_INFO_NULL, port));
    }

    for (int fd = -1; fd < 1; fd++) CHECK_FAILS(MPI_ERR_ARG, MPI_Comm_join(fd, &comm));
    comm = WORLD;
    CHECK_FAILS(MPI_ERR_COMM, MPI_Comm_disconnect(&comm));
    return MPI_Finalize();
}
