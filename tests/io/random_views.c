// Random interleaved views, buffer sizes and memory layouts: data lands where it should, and holes keep their bytes.
// ranks: 1 2 5
#include "files.h"

enum { MOST_PERIOD = 300, MOST = 6000, HOLE = 0xee };

static unsigned long long state = 1;

/* The same on all ranks. */
static int below(int limit) {
    state = state * 6364136223846793005ULL + 1442695040888963407ULL;
    return (int)((state >> 33) % limit);
}

static int owners[MOST_PERIOD], period, disp, skipped;

/* Deals out runs of a period. A rank's type may be empty, or start with an empty block. */
static MPI_Datatype deal(int has_holes) {
    int lengths[MOST_PERIOD + 1] = {0}, places[MOST_PERIOD + 1] = {0}, blocks = 1;
    int is_regular = below(2), run = 1 + below(20), hands = size + has_holes;
    period = is_regular ? run * hands * (1 + below(2)) : 1 + below(MOST_PERIOD);
    for (int at = 0, nth = 0; at < period; nth++) {
        int owner = is_regular ? nth % hands : below(hands), len = is_regular ? run : 1 + below(run);
        if (len > period - at) len = period - at;
        if (owner == rank) lengths[blocks] = len, places[blocks++] = at;
        while (len--) owners[at++] = owner;
    }
    MPI_Datatype runs, tile;
    MPI_Type_indexed(blocks, lengths, places, MPI_BYTE, &runs);
    MPI_Type_create_resized(runs, 0, period, &tile);
    MPI_Type_free(&runs);
    return committed(tile);
}

static int owner_of(int byte) { return byte < disp + skipped ? size : owners[(byte - disp) % period]; }
static unsigned char value_of(int byte) { return (unsigned char)(byte * 7 + byte / 251); }

static MPI_Info random_hints(void) {
    MPI_Info info;
    MPI_Info_create(&info);
    set_number(info, "cb_buffer_size", 100 + below(2000));
    set_number(info, "cb_nodes", 1 + below(size));
    set_number(info, "ind_rd_buffer_size", 1 + below(900));
    set_number(info, "ind_wr_buffer_size", 1 + below(900));
    if (below(4) == 0) MPI_Info_set(info, "romio_ds_write", "disable");
    return info;
}

static void one_case(void) {
    static unsigned char whole[MOST], data[2 * MOST], back[2 * MOST];
    int end = 200 + below(MOST - 200), old_end = below(end), is_collective = below(3), gap = 1 + below(2);
    MPI_Info info = random_hints();
    MPI_File file = open_with(WORLD, "data", SCRATCH, info);
    MPI_Datatype tile = deal(below(2)), item = every(1, gap, MPI_BYTE);
    disp = below(100), skipped = below(100);
    memset(whole, HOLE, MOST);
    if (rank == 0) MPI_File_write_at(file, 0, whole, old_end, MPI_BYTE, IGNORE);

    int first = 0, count = 0;
    for (int byte = 0; byte < skipped; byte++) first += owners[byte % period] == rank;
    for (int byte = 0; byte < end; byte++)
        if (owner_of(byte) == rank) data[gap * count++] = value_of(byte);
    view(file, disp, MPI_BYTE, tile);
    (is_collective ? MPI_File_write_at_all : MPI_File_write_at)(file, first, data, count, item, IGNORE);

    MPI_Status status;
    view(file, 0, MPI_BYTE, MPI_BYTE);
    MPI_File_read_at(file, 0, whole, MOST, MPI_BYTE, &status);
    int len = count_in(&status, MPI_BYTE), last = end;
    while (last > old_end && owner_of(last - 1) == size) last--;
    CHECK(len == last);
    for (int byte = 0; byte < len; byte++)
        CHECK(whole[byte] == (owner_of(byte) < size ? value_of(byte) : byte < old_end ? HOLE : 0));

    int cut = below(len + 1), left = 0;
    for (int byte = 0; byte < cut; byte++) left += owner_of(byte) == rank;
    MPI_File_set_size(file, cut);
    view(file, disp, MPI_BYTE, tile);
    memset(back, 1, sizeof back);
    (is_collective ? MPI_File_read_at_all : MPI_File_read_at)(file, first, back, count, item, &status);
    CHECK(count_in(&status, MPI_BYTE) == left);
    for (int i = 0; i < gap * count; i++) CHECK(back[i] == (i % gap == 0 && i / gap < left ? data[i] : 1));
    MPI_File_close(&file);
    MPI_Type_free(&tile);
    MPI_Type_free(&item);
    MPI_Info_free(&info);
}

/* Ranks write the same bytes, as many in all as the span is long. */
static void overlap_hides_no_hole(void) {
    char text[64];
    MPI_File file = open_scratch();
    memset(text, '.', sizeof text);
    MPI_File_write_at_all(file, 0, text, sizeof text, MPI_CHAR, IGNORE);
    view(file, 0, MPI_CHAR, every(1, 2, MPI_CHAR));
    MPI_File_write_all(file, "abcd", 4, MPI_CHAR, IGNORE);
    view(file, 0, MPI_CHAR, MPI_CHAR);
    MPI_File_read_all(file, text, 8, MPI_CHAR, IGNORE);
    CHECK(!memcmp(text, "a.b.c.d.", 8));
    MPI_File_close(&file);
}

/* A file that is only read may be seen through runs that overlap, and so may tiles. */
static void overlapping_reads(void) {
    char text[16] = "";
    MPI_Datatype runs;
    MPI_Status status;
    MPI_File file = open_with(WORLD, "digits", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL);
    MPI_File_write_all(file, "0123456", 7, MPI_CHAR, IGNORE);
    MPI_File_close(&file);
    file = open_with(WORLD, "digits", MPI_MODE_RDONLY, MPI_INFO_NULL);
    MPI_Type_vector(2, 3, 1, MPI_CHAR, &runs);
    view(file, 0, MPI_CHAR, committed(runs));
    MPI_File_read_all(file, text, 9, MPI_CHAR, IGNORE);
    CHECK(!strcmp(text, "012123456"));
    view(file, 0, MPI_CHAR, every(4, 2, MPI_CHAR));
    MPI_File_read_all(file, text, 15, MPI_CHAR, &status);
    CHECK(!strcmp(text, "01232345456") && count_in(&status, MPI_CHAR) == 11);
    MPI_File_close(&file);
}

int main(void) {
    start();
    for (int nth = 0; nth < 60; nth++) one_case();
    overlap_hides_no_hole();
    overlapping_reads();
    return MPI_Finalize();
}
