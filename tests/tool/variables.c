// Control variables show and change the settings, and performance variables follow real traffic.
// ranks: 1 2
// env: FERRY_EAGER_LIMIT=2K
#include "check.h"

typedef unsigned long long Number;
static MPI_T_pvar_session session;
static char data[4096], in[4096];

static MPI_T_cvar_handle control(const char *name) {
    MPI_T_cvar_handle handle;
    int index, count;
    CHECK(!MPI_T_cvar_get_index(name, &index) && !MPI_T_cvar_handle_alloc(index, NULL, &handle, &count));
    return handle;
}

static MPI_T_pvar_handle meter(const char *name, int class) {
    MPI_T_pvar_handle handle;
    int index, count;
    CHECK(!MPI_T_pvar_get_index(name, class, &index) && !MPI_T_pvar_handle_alloc(session, index, NULL, &handle, &count));
    return handle;
}

static Number value(MPI_T_pvar_handle handle) {
    Number number;
    CHECK(!MPI_T_pvar_read(session, handle, &number));
    return number;
}

static void echo(int len) {
    MPI_Sendrecv(data, len, MPI_CHAR, 0, 0, in, len, MPI_CHAR, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
}

static void descriptions(void) {
    int categories, controls, members = 0, index, len = 6;
    char name[64];
    MPI_T_cvar_get_index("FERRY_SPIN_TIME", &index);
    CHECK(!MPI_T_cvar_get_info(index, name, &len, NULL, NULL, NULL, NULL, NULL, NULL, NULL));
    CHECK(!strcmp(name, "FERRY") && len == sizeof "FERRY_SPIN_TIME");
    MPI_T_category_get_num(&categories), MPI_T_cvar_get_num(&controls);
    for (int at = 0; at < categories; at++) {
        int count;
        len = sizeof name;
        CHECK(!MPI_T_category_get_info(at, name, &len, NULL, NULL, &count, NULL, NULL));
        CHECK(!MPI_T_category_get_index(name, &index) && index == at);
        members += count;
    }
    CHECK(members == controls);
    CHECK_FAILS(MPI_T_ERR_INVALID_INDEX, MPI_T_category_get_cvars(categories, 1, &index));
    CHECK_FAILS(MPI_T_ERR_INVALID_NAME, MPI_T_pvar_get_index("sent_messages", MPI_T_PVAR_CLASS_TIMER, &index));
    CHECK_FAILS(MPI_T_ERR_INVALID_HANDLE, MPI_T_enum_get_info(MPI_T_ENUM_NULL, &index, NULL, NULL));
    CHECK_FAILS(MPI_T_ERR_INVALID, MPI_T_cvar_get_num(NULL));
}

static void eager_limit_takes_effect(void) {
    MPI_T_cvar_handle limit = control("FERRY_EAGER_LIMIT");
    MPI_T_pvar_handle offered = meter("offered_messages", MPI_T_PVAR_CLASS_COUNTER);
    Number number, small = 10, absurd = -1;
    MPI_T_pvar_start(session, offered);
    echo(2048), echo(2049);
    CHECK(!MPI_T_cvar_read(limit, &number) && number == 2048 && value(offered) == 1);
    CHECK(!MPI_T_cvar_write(limit, &small));
    echo(10), echo(11);
    CHECK(value(offered) == 2);
    CHECK_FAILS(MPI_T_ERR_INVALID, MPI_T_cvar_write(limit, &absurd));
    CHECK_FAILS(MPI_T_ERR_CVAR_SET_NEVER, MPI_T_cvar_write(control("FERRY_CC"), "tcc"));
    CHECK(!MPI_T_cvar_write(limit, &number) && !MPI_T_cvar_handle_free(&limit) && limit == MPI_T_CVAR_HANDLE_NULL);
}

static void counters(void) {
    MPI_T_pvar_handle sent = meter("sent_messages", MPI_T_PVAR_CLASS_COUNTER), stale = sent;
    MPI_T_pvar_handle bytes = meter("sent_bytes", MPI_T_PVAR_CLASS_AGGREGATE);
    Number number;
    echo(1);
    MPI_T_pvar_start(session, MPI_T_PVAR_ALL_HANDLES);
    echo(8), echo(200), echo(4000);
    MPI_T_pvar_stop(session, sent);
    echo(2);
    CHECK(value(sent) == 3 && !MPI_T_pvar_readreset(session, bytes, &number) && number == 4210 && value(bytes) == 0);
    CHECK(!MPI_T_pvar_write(session, sent, &number) && value(sent) == 4210);
    CHECK(!MPI_T_pvar_reset(session, MPI_T_PVAR_ALL_HANDLES) && value(sent) == 0);
    MPI_T_pvar_handle_free(session, &sent);
    CHECK_FAILS(MPI_T_ERR_INVALID_HANDLE, MPI_T_pvar_read(session, stale, &number));
}

static void levels(MPI_T_pvar_handle posted) {
    MPI_T_pvar_handle waiting = meter("unexpected_queue_length", MPI_T_PVAR_CLASS_LEVEL);
    MPI_Request requests[40];
    int flag;
    for (int i = 0; i < 40; i++) MPI_Irecv(NULL, 0, MPI_INT, 0, i, MPI_COMM_SELF, &requests[i]);
    for (int i = 0; i < 3; i++) MPI_Send(NULL, 0, MPI_INT, 0, 39 + i, MPI_COMM_SELF);
    MPI_Probe(0, 41, MPI_COMM_SELF, MPI_STATUS_IGNORE);
    /* Another rank's message for the final barrier may be waiting too. */
    CHECK(value(posted) == 39 && value(waiting) >= 2 && value(waiting) <= 1u + size);
    for (int i = 0; i < 39; i++) MPI_Cancel(&requests[i]);
    CHECK(!MPI_Testall(40, requests, &flag, MPI_STATUSES_IGNORE) && flag && value(posted) == 0);
    CHECK_FAILS(MPI_T_ERR_PVAR_NO_STARTSTOP, MPI_T_pvar_stop(session, posted));
    CHECK_FAILS(MPI_T_ERR_PVAR_NO_WRITE, MPI_T_pvar_reset(session, posted));
}

int main(void) {
    int number;
    CHECK_FAILS(MPI_T_ERR_NOT_INITIALIZED, MPI_T_cvar_get_num(&number));
    MPI_T_init_thread(MPI_THREAD_SINGLE, &number), MPI_T_init_thread(MPI_THREAD_SINGLE, &number), MPI_T_finalize();
    descriptions();
    MPI_T_pvar_session_create(&session);
    MPI_T_pvar_handle posted = meter("posted_queue_length", MPI_T_PVAR_CLASS_LEVEL);
    CHECK(value(posted) == 0);
    start();
    descriptions(), eager_limit_takes_effect(), counters(), levels(posted);
    MPI_Finalize();
    CHECK(value(posted) == 0 && !MPI_T_finalize() && MPI_T_finalize() == MPI_T_ERR_NOT_INITIALIZED);
    MPI_T_init_thread(MPI_THREAD_SINGLE, &number);
    CHECK_FAILS(MPI_T_ERR_INVALID_SESSION, MPI_T_pvar_session_free(&session));
    return MPI_T_finalize();
}
