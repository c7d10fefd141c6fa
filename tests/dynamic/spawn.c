// Spawned programs get their arguments and info keys, know their parents, and finalize while still connected.
// ranks: 1 2
#include "jobs.h"

static void child(MPI_Comm parent, int argc, char **argv) {
    char text[MPI_MAX_OBJECT_NAME];
    int length, *appnum, is_set;
    MPI_Comm_get_name(parent, text, &length);
    CHECK(strcmp(text, "MPI_COMM_PARENT") == 0 && get_parent() == parent && size == 3);
    MPI_Comm_get_attr(WORLD, MPI_APPNUM, &appnum, &is_set);
    if (rank == 0) {
        CHECK(argc == 4 && !strcmp(argv[1], ":") && !strcmp(argv[2], "") && !strcmp(argv[3], "a b"));
        CHECK(strcmp(getcwd(text, sizeof text), "/") == 0 && !getenv("COLOUR") && *appnum == 0);
    } else {
        CHECK(argc == 1 && strcmp(getenv("COLOUR"), "red") == 0 && *appnum == 7);
        CHECK(info_has(MPI_INFO_ENV, "soft", "1:2"));
    }
    CHECK(getenv("SET_BY_THE_ROOT"));
    talk(parent);
}

static void parents(char *program) {
    MPI_Comm children;
    MPI_Info infos[2];
    char *folder = strdup(program), *name = strrchr(folder, '/');
    *name++ = 0;
    MPI_Info_create(&infos[0]);
    MPI_Info_set(infos[0], "wdir", "/");
    MPI_Info_set(infos[0], "host", "localhost");
    MPI_Info_create(&infos[1]);
    MPI_Info_set(infos[1], "path", folder);
    MPI_Info_set(infos[1], "env", "COLOUR=red");
    MPI_Info_set(infos[1], "soft", "1:2");
    MPI_Info_set(infos[1], "appnum", "7");
    int codes[4] = {-1, -1, -1, -1}, root = size - 1;
    if (rank == root) {
        setenv("SET_BY_THE_ROOT", "", 1);
        char **arguments[] = {(char *[]){":", "", "a b", NULL}, (char *[]){NULL}};
        MPI_Comm_spawn_multiple(2, (char *[]){program, name}, arguments, (int[]){1, 3}, infos, root, WORLD, &children,
                                codes);
    } else {
        MPI_Comm_spawn_multiple(-1, NULL, NULL, NULL, NULL, root, WORLD, &children, codes);
    }
    CHECK(codes[0] == MPI_SUCCESS && codes[2] == MPI_SUCCESS && codes[3] == MPI_ERR_SPAWN);
    talk(children);
}

int main(int argc, char **argv) {
    start();
    if (get_parent() == MPI_COMM_NULL) parents(argv[0]);
    else child(get_parent(), argc, argv);
    return MPI_Finalize();
}
