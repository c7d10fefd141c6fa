! Succeeds on two ranks of one job.
program sum_ranks
    use mpi_f08
    implicit none
    integer :: total = 1
    call MPI_Init()
    call MPI_Allreduce(MPI_IN_PLACE, total, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD)
    call MPI_Finalize()
    if (total /= 2) error stop 1
end program
