/* Reads and writes through random views. The model is an image of the file, which plain system calls write and read. */
#include "area.h"
#include "forms.h"

#include <fcntl.h>
#include <unistd.h>

typedef enum { AT, AT_ALL, POINTER, POINTER_ALL, IAT, IAT_ALL, IPOINTER, IPOINTER_ALL, SPLIT_AT, SPLIT, WAYS } Way;

typedef struct {
    Element element;
    long length;
    bool writes;
    Way way;
    /* The image has a block for each rank. The access starts after `skipped` items of the view. */
    Area *image, *buffer;
    long skipped;
    char name[40];
} Plan;

static MPI_Info draw_hints(Case *c) {
    static const char *HINTS[][4] = {
        {"cb_buffer_size", "1000", "4096", "65536"},         {"cb_nodes", "1", "2", "5"},
        {"ind_rd_buffer_size", "100", "4096", "30000"},      {"ind_wr_buffer_size", "100", "4096", "30000"},
        {"romio_cb_read", "enable", "disable", "automatic"}, {"romio_cb_write", "enable", "disable", "automatic"},
        {"romio_ds_read", "enable", "disable", "automatic"}, {"romio_ds_write", "enable", "disable", "automatic"},
    };
    MPI_Info hints;
    OK(MPI_Info_create(&hints));
    for (int nth = 0; nth < LENGTH(HINTS); nth++) {
        if (!one_in(&c->shared, 6)) continue;
        const char *value = HINTS[nth][between(&c->shared, 1, 3)];
        OK(MPI_Info_set(hints, HINTS[nth][0], value));
        tell(c, "\n  the hint %s is %s", HINTS[nth][0], value);
    }
    return hints;
}

/* The ranks' items take turns in the file, or each rank has a stretch of its own. */
static void draw_image(Case *c, Plan *plan) {
    bool interleaves = !one_in(&c->shared, 3);
    Type type = draw_type(c, &c->shared, &plan->element, plan->length, RISING);
    long items = plan->length / type.length, start = draw(&c->shared, 3) * draw(&c->shared, 3000);
    long step = interleaves ? type.extent : items * type.extent;
    plan->skipped = draw(&c->shared, 3);
    if (interleaves) type = resized(c, type, 0, type.extent * c->size);
    plan->image = new_area(c, "file");
    for (int rank = 0; rank < c->size; rank++)
        add_to_area(c, plan->image, type, plan->length, start + rank * step + plan->skipped * type.extent);
    give_memory(c, plan->image, NULL);
    tell(c, "\n  rank r sees %s from byte %ld + %ld r, and skips %ld", type.words, start, step, plan->skipped);
}

static void transfer_image(Case *c, const Plan *plan, bool to_disk) {
    int file = open(plan->name, to_disk ? O_WRONLY | O_CREAT | O_TRUNC : O_RDONLY, 0600);
    long bytes = plan->image->bytes - plan->image->lead;
    EXPECT((to_disk ? write(file, plan->image->origin, bytes) : read(file, plan->image->origin, bytes + 1)) == bytes);
    close(file);
}

static void call(Case *c, const Plan *plan, MPI_File file, MPI_Offset offset, MPI_Status *status) {
    const Area *buffer = plan->buffer;
#define EITHER(prefix, suffix, ...)                                       \
    OK(plan->writes ? MPI_File_##prefix##write##suffix(file, __VA_ARGS__) \
                    : MPI_File_##prefix##read##suffix(file, __VA_ARGS__))
    OK(MPI_File_seek(file, offset, MPI_SEEK_SET));
    switch (plan->way) {
    case AT: EITHER(, _at, offset, DATA(buffer), status); break;
    case AT_ALL: EITHER(, _at_all, offset, DATA(buffer), status); break;
    case POINTER: EITHER(, , DATA(buffer), status); break;
    case POINTER_ALL: EITHER(, _all, DATA(buffer), status); break;
    case IAT: EITHER(i, _at, offset, DATA(buffer), &c->request); break;
    case IAT_ALL: EITHER(i, _at_all, offset, DATA(buffer), &c->request); break;
    case IPOINTER: EITHER(i, , DATA(buffer), &c->request); break;
    case IPOINTER_ALL: EITHER(i, _all, DATA(buffer), &c->request); break;
    case SPLIT_AT:
        EITHER(, _at_all_begin, offset, DATA(buffer));
        EITHER(, _at_all_end, buffer->origin, status);
        break;
    default: EITHER(, _all_begin, DATA(buffer)); EITHER(, _all_end, buffer->origin, status);
    }
    if (c->request != MPI_REQUEST_NULL) complete_all(c, 1, &c->request, status);
}

static void use_file(Case *c, const Plan *plan) {
    const Type *view = plan->image->types[0];
    const Element *element = &plan->element;
    /* The holes of a filetype must be whole etypes. */
    bool counts_elements = element->bytes == element->alignment && element->fields == 1 && one_in(&c->shared, 2);
    MPI_Info hints = draw_hints(c);
    MPI_File file;
    MPI_Status status;
    int count;
    OK(MPI_File_open(c->comm, plan->name, plan->writes ? MPI_MODE_RDWR : MPI_MODE_RDONLY, hints, &file));
    OK(MPI_Info_free(&hints));
    if (one_in(&c->shared, 8)) OK(MPI_File_set_atomicity(file, 1)), tell(c, "\n  the mode is atomic");
    MPI_Offset start = plan->image->places[c->rank] - plan->skipped * view->extent;
    OK(MPI_File_set_view(file, start, counts_elements ? element->handle : MPI_BYTE, view->handle, "native",
                         MPI_INFO_NULL));
    call(c, plan, file, plan->skipped * view->length * (counts_elements ? 1 : element->bytes), &status);
    OK(MPI_Get_count(&status, plan->buffer->handles[0], &count));
    EXPECT(count == plan->buffer->counts[0]);
    OK(MPI_File_close(&file));
}

void access_file(Case *c) {
    static const char *NAMES[WAYS] = {"_at",     "_at_all", "",     "_all",          "_at",
                                      "_at_all", "",        "_all", "_at_all_begin", "_all_begin"};
    Plan plan = {.writes = one_in(&c->shared, 2)};
    plan.way = draw(&c->shared, WAYS);
    tell(c, "\n  MPI_File_%s%s%s of", plan.way >= IAT && plan.way < SPLIT_AT ? "i" : "", plan.writes ? "write" : "read",
         NAMES[plan.way]);
    plan.element = draw_element(c);
    plan.length = draw_length(c, &plan.element, 1200 * KIB / c->size);
    sprintf(plan.name, "data.%d.%d.%d", c->thread, c->number, c->colour);
    draw_image(c, &plan);
    plan.buffer = draw_area(c, "buffer", &plan.element, plan.length);
    Values own = any_values(c, &plan.element, c->rank);
    if (plan.writes) fill(plan.buffer, 0, own);
    for (int rank = 0; c->rank == 0 && !plan.writes && rank < c->size; rank++)
        fill(plan.image, rank, any_values(c, &plan.element, rank));
    if (c->rank == 0) transfer_image(c, &plan, true);
    OK(MPI_Barrier(c->comm));
    use_file(c, &plan);
    expect_only(c, plan.buffer, own);
    OK(MPI_Barrier(c->comm));
    if (c->rank != 0) return;
    transfer_image(c, &plan, false);
    for (int rank = 0; rank < c->size; rank++) take(c, plan.image, rank, any_values(c, &plan.element, rank));
    expect_blank(c, plan.image);
    unlink(plan.name);
}
