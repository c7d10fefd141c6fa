/* Messages between any ranks, in every mode, and received in every way. */
#include "area.h"
#include "forms.h"

enum { MOST_MESSAGES = 100, MOST_BYTES = 2100 * KIB };

typedef enum { STANDARD, SYNCHRONOUS, BUFFERED, READY } Mode;

typedef struct {
    int key, from, to, tag;
    bool has_own_tag;
    long length;
    Area *out, *in;
} Message;

/* The requests of one case, with the message of each receive. */
typedef struct {
    int count;
    MPI_Request requests[2 * MOST_MESSAGES];
    const Message *received[2 * MOST_MESSAGES];
} Pending;

static MPI_Request *next_request(Pending *pending, const Message *received) {
    pending->received[pending->count] = received;
    return &pending->requests[pending->count++];
}

static void check_arrival(Case *c, const Message *message, const MPI_Status *status) {
    const Type *type = message->in->types[0];
    int count;
    OK(MPI_Get_count(status, type->handle, &count));
    EXPECT(status->MPI_SOURCE == message->from && status->MPI_TAG == message->tag);
    EXPECT(count == (message->length % type->length ? MPI_UNDEFINED : message->length / type->length));
    OK(MPI_Get_elements(status, type->handle, &count));
    EXPECT(count == message->length * type->element->basics);
    take_some(c, message->in, 0, any_values(c, type->element, message->key), 0, message->length);
    expect_blank(c, message->in);
}

static void start_send(Case *c, const Message *message, Pending *pending, bool may_block, bool is_expected) {
    static __typeof__(MPI_Send) *const SEND[] = {MPI_Send, MPI_Ssend, MPI_Bsend, MPI_Rsend};
    static __typeof__(MPI_Isend) *const ISEND[] = {MPI_Isend, MPI_Issend, MPI_Ibsend, MPI_Irsend};
    static __typeof__(MPI_Isend) *const INIT[] = {MPI_Send_init, MPI_Ssend_init, MPI_Bsend_init, MPI_Rsend_init};
    Mode mode = one_in(&c->own, 2) ? STANDARD : draw(&c->own, is_expected ? 4 : 3);
    Form form = between(&c->own, may_block || mode == BUFFERED ? BLOCKING : NONBLOCKING, PERSISTENT);
    void *data = message->out->origin;
    int count = message->out->counts[0], position = 0;
    MPI_Datatype type = message->out->handles[0];
    if (one_in(&c->own, 10)) {
        OK(MPI_Pack_size(count, type, c->comm, &count));
        OK(MPI_Pack(DATA(message->out), data = allocate(c, count), count, &position, c->comm));
        count = position, type = MPI_PACKED;
    }
    tell(c, "\n  message %d goes by a %s %s send%s", message->key, FORM_NAMES[form],
         (const char *[]){"standard", "synchronous", "buffered", "ready"}[mode], position ? ", packed" : "");
    if (form == BLOCKING) return OK(SEND[mode](data, count, type, message->to, message->tag, c->comm));
    MPI_Request *request = next_request(pending, NULL);
    OK((form == PERSISTENT ? INIT : ISEND)[mode](data, count, type, message->to, message->tag, c->comm, request));
    if (form == PERSISTENT) OK(MPI_Start(request));
}

static void start_receive(Case *c, const Message *message, Pending *pending, bool may_block) {
    enum { IRECV, RECV_INIT, RECV, PROBE, MPROBE, IMPROBE } way = draw(&c->own, may_block ? 6 : 2);
    int source = message->has_own_tag && one_in(&c->own, 3) ? MPI_ANY_SOURCE : message->from;
    int tag = source != MPI_ANY_SOURCE && one_in(&c->own, 3) ? MPI_ANY_TAG : message->tag, bytes;
    MPI_Status status;
    MPI_Message claimed;
    tell(c, "\n  message %d is taken by MPI_%s%s%s", message->key,
         (const char *[]){"Irecv", "Recv_init", "Recv", "Probe", "Mprobe", "Improbe"}[way],
         source == MPI_ANY_SOURCE ? " from any source" : "", tag == MPI_ANY_TAG ? " with any tag" : "");
    if (way < RECV) {
        MPI_Request *request = next_request(pending, message);
        OK((way == IRECV ? MPI_Irecv : MPI_Recv_init)(DATA(message->in), source, tag, c->comm, request));
        if (way == RECV_INIT) OK(MPI_Startall(1, request));
        return;
    }
    if (way == PROBE) OK(MPI_Probe(source, tag, c->comm, &status));
    if (way == MPROBE) OK(MPI_Mprobe(source, tag, c->comm, &claimed, &status));
    for (int is_here = 0; way == IMPROBE && !is_here;)
        OK(MPI_Improbe(source, tag, c->comm, &is_here, &claimed, &status));
    if (way > RECV) {
        OK(MPI_Get_count(&status, MPI_PACKED, &bytes));
        EXPECT(bytes == message->length * message->in->types[0]->element->bytes);
    }
    if (way == IMPROBE) return OK(MPI_Imrecv(DATA(message->in), &claimed, next_request(pending, message)));
    OK(way == MPROBE ? MPI_Mrecv(DATA(message->in), &claimed, &status)
                     : MPI_Recv(DATA(message->in), source, tag, c->comm, &status));
    check_arrival(c, message, &status);
}

static void complete(Case *c, Pending *pending) {
    MPI_Status statuses[2 * MOST_MESSAGES];
    complete_all(c, pending->count, pending->requests, statuses);
    for (int nth = 0; nth < pending->count; nth++) {
        if (pending->received[nth]) check_arrival(c, pending->received[nth], &statuses[nth]);
        if (pending->requests[nth] != MPI_REQUEST_NULL) OK(MPI_Request_free(&pending->requests[nth]));
    }
}

/* Messages with one tag must keep their order. Many go between one pair, or to one rank. */
static void draw_messages(Case *c, Message *messages, int count) {
    Element *element = allocate(c, sizeof *element);
    *element = draw_element(c);
    int senders = one_in(&c->shared, 3) ? 1 : c->size, receivers = one_in(&c->shared, 2) ? 1 : c->size;
    int first_sender = draw(&c->shared, c->size), first_receiver = draw(&c->shared, c->size);
    for (int key = 0; key < count; key++) {
        Message *message = &messages[key];
        *message = (Message){.key = key, .has_own_tag = one_in(&c->shared, 2)};
        message->from = (first_sender + draw(&c->shared, senders)) % c->size;
        message->to = (first_receiver + draw(&c->shared, receivers)) % c->size;
        message->tag = message->has_own_tag ? 1 + c->number * MOST_MESSAGES + key : 0;
        message->length = draw_length(c, element, MOST_BYTES / (1 + count / 3));
        if (c->rank != message->from && c->rank != message->to) continue;
        tell(c, "\n  message %d has %ld elements, from rank %d to %d", key, message->length, message->from,
             message->to);
        long room = message->length + (one_in(&c->own, 3) ? draw(&c->own, 40) : 0);
        if (c->rank == message->to) message->in = draw_area(c, "receive buffer", element, room);
        if (c->rank == message->from) message->out = draw_area(c, "send buffer", element, message->length);
        if (message->out) fill(message->out, 0, any_values(c, element, key));
    }
}

/* Either all receives or all sends start first, without blocking, so that the others are free to block. */
void exchange_messages(Case *c) {
    Message messages[MOST_MESSAGES];
    Pending pending = {0};
    int count = between(&c->shared, 1, one_in(&c->shared, 5) ? MOST_MESSAGES : 6);
    bool receives_lead = one_in(&c->shared, 2), has_barrier = one_in(&c->shared, 2);
    tell(c, "\n  %d messages, with the %s first%s, of", count, receives_lead ? "receives" : "sends",
         has_barrier ? " and then a barrier" : "");
    draw_messages(c, messages, count);
    for (int is_late = 0; is_late < 2; is_late++) {
        if (is_late && has_barrier) OK(MPI_Barrier(c->comm));
        for (Message *message = messages; message < messages + count; message++) {
            if (is_late != receives_lead && message->in) start_receive(c, message, &pending, is_late);
            if (is_late == receives_lead && message->out)
                start_send(c, message, &pending, is_late, is_late && has_barrier);
        }
    }
    complete(c, &pending);
    for (Message *message = messages; message < messages + count; message++)
        if (message->out) expect_only(c, message->out, any_values(c, message->out->types[0]->element, message->key));
}
