// Events reach their callbacks with the right data, a callback may call MPI, and what is dropped is counted.
// ranks: 1
// abis: standard mpich
// env: FERRY_UNEXPECTED_LIMIT=1K
#include "check.h"

typedef struct {
    MPI_T_event_registration registration;
    MPI_T_event_instance instance;
    MPI_Count elements[4], timestamp, dropped;
    int calls, freed;
} Log;

static void on_event(MPI_T_event_instance event, MPI_T_event_registration registration, MPI_T_cb_safety safety, void *data) {
    Log *log = data;
    MPI_Count second, previous = log->timestamp;
    int number;
    CHECK(registration == log->registration && !log->freed && !MPI_T_event_get_source(event, &number) && number == 0);
    CHECK(!MPI_T_event_copy(event, log->elements) && !MPI_T_event_read(event, 1, &second) && second == log->elements[1]);
    CHECK(!MPI_T_event_get_timestamp(event, &log->timestamp) && log->timestamp >= previous);
    CHECK_FAILS(MPI_T_ERR_INVALID_INDEX, MPI_T_event_read(event, 4, &second));
    if (log->calls++ == 0) MPI_Iprobe(0, 0, WORLD, &number, MPI_STATUS_IGNORE);
    log->instance = event;
}

static void on_dropped(MPI_Count count, MPI_T_event_registration registration, int source, MPI_T_cb_safety safety, void *log) {
    ((Log *)log)->dropped += count;
}

static void on_free(MPI_T_event_registration registration, MPI_T_cb_safety safety, void *log) { ((Log *)log)->freed++; }

static void listen_to(const char *name, Log *log) {
    int index;
    CHECK(!MPI_T_event_get_index(name, &index) && !MPI_T_event_handle_alloc(index, NULL, MPI_INFO_NULL, &log->registration));
    MPI_T_event_register_callback(log->registration, MPI_T_CB_REQUIRE_THREAD_SAFE, MPI_INFO_NULL, log, on_event);
    MPI_T_event_set_dropped_handler(log->registration, on_dropped);
    MPI_T_source_get_timestamp(0, &log->timestamp);
}

static void stop(Log *log) { CHECK(!MPI_T_event_handle_free(log->registration, log, on_free) && log->freed == 1); }

static void description(void) {
    MPI_Datatype types[4];
    MPI_Aint places[4];
    MPI_T_enum names;
    char name[16];
    int index, count = 4, len = sizeof name;
    MPI_T_event_get_index("unexpected_message", &index);
    MPI_T_event_get_info(index, NULL, NULL, NULL, types, places, &count, &names, NULL, NULL, NULL, NULL);
    CHECK(count == 4 && types[3] == MPI_COUNT && places[3] == 3 * sizeof(MPI_Count));
    CHECK(!MPI_T_enum_get_item(names, 2, &index, name, &len) && index == 2 && !strcmp(name, "tag"));
}

int main(void) {
    enum { MANY = 70000 };
    static Log unexpected, paused, created;
    static char data[2000];
    MPI_Comm comm;
    int provided;
    MPI_T_init_thread(MPI_THREAD_SINGLE, &provided);
    description();
    listen_to("unexpected_message", &unexpected), listen_to("sender_paused", &paused);
    start();
    MPI_Send(data, sizeof data, MPI_CHAR, 0, 9, WORLD);
    MPI_Probe(0, 9, WORLD, MPI_STATUS_IGNORE);
    CHECK(unexpected.calls == 1 && unexpected.elements[2] == 9 && unexpected.elements[3] == sizeof data);
    CHECK(paused.calls == 1 && paused.elements[1] >= (MPI_Count)sizeof data);
    CHECK_FAILS(MPI_T_ERR_INVALID_HANDLE, MPI_T_event_copy(paused.instance, data));
    MPI_Recv(data, sizeof data, MPI_CHAR, 0, 9, WORLD, MPI_STATUS_IGNORE);
    stop(&unexpected), stop(&paused);
    CHECK_FAILS(MPI_T_ERR_INVALID_HANDLE, MPI_T_event_handle_free(paused.registration, NULL, NULL));

    listen_to("communicator_created", &created);
    for (int i = 0; i < MANY; i++) MPI_Comm_dup(WORLD, &comm), MPI_Comm_free(&comm);
    stop(&created);
    CHECK(created.calls + created.dropped == MANY && created.elements[0] == 1 && created.elements[1] == 0);
    MPI_Finalize();
    return MPI_T_finalize();
}
