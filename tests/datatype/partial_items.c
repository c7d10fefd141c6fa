// A status counts basic elements, also where the data ends inside an item of a struct or inside a pair.
// ranks: 1
#include "check.h"

int main(void) {
    /* The bytes up to the end of each element of two chars, an int, and a pair of a double and an int. */
    const int ends[] = {0, 1, 2, 6, 14, 18}, elements_each = 5, bytes_each = 18;
    MPI_Datatype record;
    MPI_Status status;
    start();
    MPI_Type_create_struct(3, (int[]){2, 1, 1}, (MPI_Aint[]){0, 4, 8},
                           (MPI_Datatype[]){MPI_CHAR, MPI_INT, MPI_DOUBLE_INT}, &record);
    MPI_Type_commit(&record);
    for (int elements = 0, counted; elements < 3 * elements_each; elements++) {
        MPI_Status_set_elements(&status, record, elements);
        CHECK(count_in(&status, MPI_BYTE) == elements / elements_each * bytes_each + ends[elements % elements_each]);
        MPI_Get_elements(&status, record, &counted);
        CHECK(counted == elements);
        CHECK(count_in(&status, record) == (elements % elements_each ? MPI_UNDEFINED : elements / elements_each));
    }
    int counted;
    MPI_Status_set_elements(&status, MPI_BYTE, 4);
    MPI_Get_elements(&status, record, &counted);
    CHECK(counted == MPI_UNDEFINED);
    MPI_Type_free(&record);
    return MPI_Finalize();
}
