/* Builds a random type from the inside out, with every constructor. */
#include "type.h"

typedef struct {
    Case *c;
    Random *random;
    const Element *element;
    Order order;
} Maker;

#define NAME(type, ...) (void)!snprintf((type).words, sizeof(type).words, __VA_ARGS__)

Type plain_type(Case *c, const Element *element) {
    Type type = {element, element->handle, 1, allocate(c, sizeof(long)), 0, element->extent, "element"};
    type.offsets[0] = 0;
    return type;
}

Type resized(Case *c, Type type, long lb, long extent) {
    Type outer = type;
    OK(MPI_Type_create_resized(type.handle, outer.lb = lb, outer.extent = extent, &outer.handle));
    outer.handle = keep_type(c, outer.handle);
    NAME(outer, "resized(%ld, %ld, %.340s)", lb, extent, type.words);
    return outer;
}

static Type empty(Maker *m, long room) {
    return (Type){m->element, MPI_DATATYPE_NULL, 0, allocate(m->c, room * sizeof(long)), 0, 0, ""};
}

/* The model of every constructor: adds consecutive copies of `inner`, and widens the bounds. */
static void add_block(Type *outer, const Type *inner, long at, long copies) {
    if (copies == 0) return;
    long lb = at + inner->lb, ub = lb + copies * inner->extent;
    if (outer->length > 0) lb = MIN(lb, outer->lb), ub = MAX(ub, outer->lb + outer->extent);
    outer->lb = lb, outer->extent = ub - lb;
    for (long nth = 0; nth < copies * inner->length; nth++)
        outer->offsets[outer->length++] = at + offset_of(inner, nth);
}

static long draw_gap(Maker *m) { return draw(m->random, 3) * m->element->alignment; }

static bool goes_backwards(Maker *m) { return m->order == ANY_ORDER && one_in(m->random, 4); }

static void strided(Maker *m, Type *outer, const Type *inner, long copies) {
    Case *c = m->c;
    long block = draw_divisor(m->random, copies), blocks = copies / block, sign = goes_backwards(m) ? -1 : 1, stride;
    if (one_in(m->random, 2)) {
        long items = sign * (block + draw(m->random, 3));
        stride = items * inner->extent;
        OK(MPI_Type_vector(blocks, block, items, inner->handle, &outer->handle));
        NAME(*outer, "vector(%ld, %ld, %ld, %.300s)", blocks, block, items, inner->words);
    } else {
        stride = sign * (block * inner->extent + draw_gap(m));
        OK(MPI_Type_create_hvector(blocks, block, stride, inner->handle, &outer->handle));
        NAME(*outer, "hvector(%ld, %ld, %ld, %.300s)", blocks, block, stride, inner->words);
    }
    for (long nth = 0; nth < blocks; nth++) add_block(outer, inner, nth * stride, block);
}

static void indexed(Maker *m, Type *outer, const Type *inner, long copies) {
    Case *c = m->c;
    bool is_even = one_in(m->random, 2), in_bytes = one_in(m->random, 2);
    long longest = is_even ? draw_divisor(m->random, copies) : 2 + draw(m->random, one_in(m->random, 2) ? 4 : copies);
    int blocks = 0, *lengths = allocate(c, 2 * copies * sizeof(int));
    for (long left = copies; left > 0; left -= lengths[blocks++]) {
        bool may_be_empty = blocks > 0 && lengths[blocks - 1] > 0;
        lengths[blocks] = is_even ? longest : between(m->random, !may_be_empty, MIN(longest, left));
    }
    int *order = allocate(c, blocks * sizeof(int)), *items = allocate(c, blocks * sizeof(int));
    MPI_Aint *places = allocate(c, blocks * sizeof(MPI_Aint)), at = 0;
    for (int nth = 0; nth < blocks; nth++) order[nth] = nth;
    bool is_shuffled = goes_backwards(m);
    if (is_shuffled) shuffle(m->random, order, blocks);
    for (int nth = 0; nth < blocks; at += lengths[order[nth++]] * inner->extent) {
        at += in_bytes ? draw_gap(m) : draw(m->random, 2) * inner->extent;
        places[order[nth]] = at, items[order[nth]] = at / inner->extent;
    }
    for (int nth = 0; nth < blocks; nth++) add_block(outer, inner, places[nth], lengths[nth]);
    OK(is_even && in_bytes ? MPI_Type_create_hindexed_block(blocks, longest, places, inner->handle, &outer->handle)
       : is_even           ? MPI_Type_create_indexed_block(blocks, longest, items, inner->handle, &outer->handle)
       : in_bytes          ? MPI_Type_create_hindexed(blocks, lengths, places, inner->handle, &outer->handle)
                           : MPI_Type_indexed(blocks, lengths, items, inner->handle, &outer->handle));
    NAME(*outer, "%sindexed%s(%d%s blocks of up to %ld, %.300s)", in_bytes ? "h" : "", is_even ? "_block" : "", blocks,
         is_shuffled ? " shuffled" : "", longest, inner->words);
}

static void subarray(Maker *m, Type *outer, const Type *inner, long copies) {
    Case *c = m->c;
    int fast = draw(m->random, 2), slow = !fast, sizes[2], parts[2], starts[2];
    parts[0] = draw_divisor(m->random, copies), parts[1] = copies / parts[0];
    for (int axis = 0; axis < 2; axis++) {
        starts[axis] = draw(m->random, 2);
        sizes[axis] = starts[axis] + parts[axis] + draw(m->random, 2);
    }
    for (long row = starts[slow]; row < starts[slow] + parts[slow]; row++)
        add_block(outer, inner, (row * sizes[fast] + starts[fast]) * inner->extent, parts[fast]);
    outer->lb = 0, outer->extent = (long)sizes[0] * sizes[1] * inner->extent;
    OK(MPI_Type_create_subarray(2, sizes, parts, starts, fast ? MPI_ORDER_C : MPI_ORDER_FORTRAN, inner->handle,
                                &outer->handle));
    NAME(*outer, "subarray(%dx%d of %dx%d in %s order, %.300s)", parts[0], parts[1], sizes[0], sizes[1],
         fast ? "C" : "Fortran", inner->words);
}

static void cyclic(Maker *m, Type *outer, const Type *inner, long copies) {
    Case *c = m->c;
    int owners = 2, owner = draw(m->random, owners), block = draw_divisor(m->random, copies), whole = copies * owners;
    /* The standard ABI gives this name a value that is a valid length too. */
    if (block == MPI_DISTRIBUTE_DFLT_DARG) block = 1;
    for (long at = owner * block; at < whole; at += owners * block) add_block(outer, inner, at * inner->extent, block);
    outer->lb = 0, outer->extent = whole * inner->extent;
    OK(MPI_Type_create_darray(owners, owner, 1, &whole, (int[]){MPI_DISTRIBUTE_CYCLIC}, &block, &owners, MPI_ORDER_C,
                              inner->handle, &outer->handle));
    NAME(*outer, "darray(%d of %d, cyclic by %d, %.300s)", owner, owners, block, inner->words);
}

static void contiguous(Maker *m, Type *outer, const Type *inner, long copies) {
    Case *c = m->c;
    add_block(outer, inner, 0, copies);
    OK(copies == 1 ? MPI_Type_dup(inner->handle, &outer->handle)
                   : MPI_Type_contiguous(copies, inner->handle, &outer->handle));
    NAME(*outer, "contiguous(%ld, %.300s)", copies, inner->words);
}

static Type build(Maker *m, long length, int depth);

/* It is resized, since bounds that were set on one member alone would hold for the whole. */
static Type two_members(Maker *m, long length, int depth) {
    Case *c = m->c;
    long first_length = between(m->random, 1, length - 1);
    Type outer = empty(m, length), first = build(m, first_length, depth - 1);
    Type second = build(m, length - first_length, depth - 1);
    long gap = draw_gap(m), start = goes_backwards(m) ? first.lb - gap - second.extent : first.lb + first.extent + gap;
    MPI_Aint places[] = {0, start - second.lb};
    add_block(&outer, &first, places[0], 1);
    add_block(&outer, &second, places[1], 1);
    OK(MPI_Type_create_struct(2, (int[]){1, 1}, places, (MPI_Datatype[]){first.handle, second.handle}, &outer.handle));
    outer.handle = keep_type(c, outer.handle);
    NAME(outer, "struct(%.150s, %.150s)", first.words, second.words);
    return resized(c, outer, outer.lb, outer.extent);
}

static Type build(Maker *m, long length, int depth) {
    if (length == 1 && (depth <= 0 || one_in(m->random, 2))) return plain_type(m->c, m->element);
    if (length > 1 && depth > 0 && one_in(m->random, 6)) return two_members(m, length, depth);
    Type inner = build(m, depth > 0 ? draw_divisor(m->random, length) : 1, depth - 1), outer = empty(m, length);
    /* The last two set their own bounds, from 0. */
    void (*constructors[])(Maker *, Type *, const Type *, long) = {contiguous, strided,  strided, indexed,
                                                                   indexed,    subarray, cyclic};
    constructors[draw(m->random, LENGTH(constructors) - (inner.lb == 0 ? 0 : 2))](m, &outer, &inner,
                                                                                  length / inner.length);
    outer.handle = keep_type(m->c, outer.handle);
    if (!one_in(m->random, 5)) return outer;
    long lb = m->order == RISING ? 0 : outer.lb - draw_gap(m);
    return resized(m->c, outer, lb, outer.lb + outer.extent + draw_gap(m) - lb);
}

Type draw_type(Case *c, Random *random, const Element *element, long elements, Order order) {
    if (one_in(random, 3)) return plain_type(c, element);
    Maker maker = {c, random, element, order};
    Type type;
    do {
        long length = elements == 0 ? between(random, 1, 4) : draw_divisor(random, elements);
        type = build(&maker, length, draw(random, 3));
        if (order == RISING && type.lb != 0) type = resized(c, type, 0, type.lb + type.extent);
    } while (type.extent / type.length > (elements < KIB ? 30 : 4) * element->extent);
    MPI_Aint lb, extent;
    MPI_Count bytes;
    OK(MPI_Type_get_extent(type.handle, &lb, &extent));
    OK(MPI_Type_size_c(type.handle, &bytes));
    if (lb != type.lb || extent != type.extent || bytes != type.length * element->bytes)
        fail(c, "%s has lower bound %ld, extent %ld and size %ld, not %ld, %ld and %ld", type.words, (long)lb,
             (long)extent, (long)bytes, type.lb, type.extent, type.length * element->bytes);
    return type;
}
