// Groups made from groups agree with the same operations on plain lists, and bad ranks are refused.
// ranks: 6
#include "check.h"

enum { N = 6 };

typedef struct {
    int count, ranks[N];
} List;

static MPI_Group world;

static int position(List list, int member) {
    for (int i = 0; i < list.count; i++)
        if (list.ranks[i] == member) return i;
    return MPI_UNDEFINED;
}

static List random_list(void) {
    List list = {0};
    for (int tries = rand() % 12; tries > 0; tries--) {
        int member = rand() % N;
        if (position(list, member) == MPI_UNDEFINED) list.ranks[list.count++] = member;
    }
    return list;
}

/* Adds the members of `from` that are, or are not, in `other`. */
static List extended(List list, List from, List other, int inside) {
    for (int i = 0; i < from.count; i++)
        if ((position(other, from.ranks[i]) != MPI_UNDEFINED) == inside) list.ranks[list.count++] = from.ranks[i];
    return list;
}

static void check_and_free(MPI_Group *group, List list) {
    int number, all[N + 1] = {0, 1, 2, 3, 4, 5, MPI_PROC_NULL}, found[N + 1];
    CHECK((*group == MPI_GROUP_EMPTY) == (list.count == 0));
    MPI_Group_size(*group, &number);
    CHECK(number == list.count);
    MPI_Group_rank(*group, &number);
    CHECK(number == position(list, rank));
    MPI_Group_translate_ranks(world, N + 1, all, *group, found);
    for (int i = 0; i < N; i++) CHECK(found[i] == position(list, i));
    CHECK(found[N] == MPI_PROC_NULL);
    CHECK(MPI_Group_free(group) == MPI_SUCCESS && *group == MPI_GROUP_NULL);
}

static void check_pair(List a, List b) {
    List none = {0}, everyone = {N, {0, 1, 2, 3, 4, 5}};
    MPI_Group first, second, made;
    int result, similar = a.count == b.count && extended(none, a, b, 0).count == 0;
    MPI_Group_incl(world, a.count, a.ranks, &first);
    MPI_Group_incl(world, b.count, b.ranks, &second);
    MPI_Group_union(first, second, &made);
    check_and_free(&made, extended(a, b, a, 0));
    MPI_Group_intersection(first, second, &made);
    check_and_free(&made, extended(none, a, b, 1));
    MPI_Group_difference(first, second, &made);
    check_and_free(&made, extended(none, a, b, 0));
    MPI_Group_excl(world, a.count, a.ranks, &made);
    check_and_free(&made, extended(none, everyone, a, 0));
    MPI_Group_compare(first, second, &result);
    CHECK(result == (!memcmp(&a, &b, sizeof a) ? MPI_IDENT : similar ? MPI_SIMILAR : MPI_UNEQUAL));
    check_and_free(&first, a);
    check_and_free(&second, b);
}

int main(void) {
    MPI_Group made;
    int number, ranges[2][3] = {{5, 0, -2}, {0, 9, 100}};
    start();
    return_errors();
    MPI_Comm_group(WORLD, &world);
    srand(1);
    for (int i = 0; i < 500; i++) check_pair(random_list(), random_list());

    MPI_Group_range_incl(world, 2, ranges, &made);
    check_and_free(&made, (List){4, {5, 3, 1, 0}});
    MPI_Group_range_excl(world, 2, ranges, &made);
    check_and_free(&made, (List){2, {2, 4}});

    CHECK_FAILS(MPI_ERR_RANK, MPI_Group_incl(world, 2, (int[]){1, 1}, &made));
    CHECK_FAILS(MPI_ERR_RANK, MPI_Group_excl(world, 1, (int[]){-1}, &made));
    CHECK_FAILS(MPI_ERR_ARG, MPI_Group_incl(world, 1 << 30, &number, &made));
    CHECK_FAILS(MPI_ERR_ARG, MPI_Group_incl(world, 1, NULL, &made));
    CHECK_FAILS(MPI_ERR_ARG, MPI_Group_range_incl(world, 1, (int[][3]){{0, 3, 0}}, &made));
    CHECK_FAILS(MPI_ERR_ARG, MPI_Group_range_incl(world, 1, (int[][3]){{0, 3, -1}}, &made));
    CHECK_FAILS(MPI_ERR_RANK, MPI_Group_range_excl(world, 1, (int[][3]){{0, 0x7fffffff, 1}}, &made));
    CHECK_FAILS(MPI_ERR_RANK, MPI_Group_translate_ranks(world, 1, (int[]){N}, world, &number));
    CHECK_FAILS(MPI_ERR_GROUP, MPI_Group_rank(MPI_GROUP_NULL, &number));
    made = world;
    MPI_Group_free(&world);
    CHECK_FAILS(MPI_ERR_GROUP, MPI_Group_size(made, &number));
    return MPI_Finalize();
}
