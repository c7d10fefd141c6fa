/* Names, attributes and the lives of datatypes, and those that stand for Fortran kinds. */
// ranks: 1
#include "types.h"

static int deleted;

static int count_deletion(MPI_Datatype type, int key, void *value, void *state) {
    (void)type, (void)key, (void)value, (void)state;
    deleted++;
    return MPI_SUCCESS;
}

static int is_called(MPI_Datatype type, const char *expected) {
    char name[MPI_MAX_OBJECT_NAME];
    int length;
    MPI_Type_get_name(type, name, &length);
    return strcmp(name, expected) == 0 && length == (int)strlen(expected);
}

static void names_and_attributes(void) {
    MPI_Datatype row, copy, part;
    int key, is_set;
    void *value;
    MPI_Type_create_keyval(MPI_TYPE_DUP_FN, count_deletion, &key, NULL);
    MPI_Type_vector(2, 1, 2, MPI_INT, &row);
    MPI_Type_set_name(row, "row");
    MPI_Type_set_attr(row, key, &key);
    MPI_Type_dup(row, &copy);
    CHECK(is_called(MPI_INT, "MPI_INT") && is_called(row, "row") && is_called(copy, ""));
    CHECK(is_called(MPI_LONG_LONG, "MPI_LONG_LONG_INT") && is_called(MPI_C_FLOAT_COMPLEX, "MPI_C_COMPLEX"));
    MPI_Type_get_attr(copy, key, &value, &is_set);
    CHECK(is_set && value == &key);

    MPI_Type_get_contents(copy, 0, 0, 1, NULL, NULL, &part);
    MPI_Type_free(&part);
    CHECK(deleted == 0);
    MPI_Type_free(&row);
    CHECK(deleted == 1);
    MPI_Type_get_contents(copy, 0, 0, 1, NULL, NULL, &part);
    CHECK(selects(part, 1, 2, INTS(0, 2)));
    MPI_Type_delete_attr(copy, key);
    CHECK(deleted == 2);
    MPI_Type_free_keyval(&key);
}

static void long_chain_of_duplicates(void) {
    MPI_Datatype type, next;
    MPI_Type_dup(MPI_INT, &type);
    for (int i = 0; i < 200000; i++, type = next) {
        MPI_Type_dup(type, &next);
        MPI_Type_free(&type);
    }
    CHECK(selects(type, 1, 1, INTS(0)));
}

static void fortran_kinds(void) {
    MPI_Datatype type, again;
    int n[3], combiner, arguments[2];
    MPI_Type_create_f90_real(7, MPI_UNDEFINED, &type);
    MPI_Type_create_f90_real(7, MPI_UNDEFINED, &again);
    CHECK(type == again && has_bounds(type, 0, 8));
    MPI_Type_get_envelope(type, &n[0], &n[1], &n[2], &combiner);
    MPI_Type_get_contents(type, 2, 0, 0, arguments, NULL, NULL);
    CHECK(combiner == MPI_COMBINER_F90_REAL && n[0] == 2 && arguments[0] == 7 && arguments[1] == MPI_UNDEFINED);
    CHECK_FAILS(MPI_ERR_TYPE, MPI_Type_free(&type));
    MPI_Type_create_f90_complex(6, 37, &type);
    CHECK(has_bounds(type, 0, 8));
    MPI_Type_create_f90_integer(3, &type);
    CHECK(has_bounds(type, 0, 2));
    CHECK_FAILS(MPI_ERR_ARG, MPI_Type_create_f90_integer(39, &type));
    CHECK_FAILS(MPI_ERR_ARG, MPI_Type_create_f90_real(MPI_UNDEFINED, MPI_UNDEFINED, &type));

    MPI_Type_match_size(MPI_TYPECLASS_COMPLEX, 16, &type);
    CHECK(type == MPI_COMPLEX16);
    CHECK_FAILS(MPI_ERR_ARG, MPI_Type_match_size(MPI_TYPECLASS_INTEGER, 3, &type));
    MPI_Type_get_value_index(MPI_DOUBLE, MPI_INT, &type);
    CHECK(type == MPI_DOUBLE_INT);
    MPI_Type_get_value_index(MPI_INT, MPI_DOUBLE, &type);
    CHECK(type == MPI_DATATYPE_NULL);
}

int main(void) {
    start();
    return_errors();
    names_and_attributes();
    long_chain_of_duplicates();
    fortran_kinds();
    return MPI_Finalize();
}
