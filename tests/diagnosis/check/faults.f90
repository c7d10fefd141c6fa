! A race, a store to a pending section, and a correct exchange of sections. "named" marks the lines of the reports.
program faults
    use mpi_f08
    implicit none
    integer, asynchronous :: memory(4) = 0, grid(2, 4) = 0, sums(2, 4) = 0
    integer :: rank
    type(MPI_Win) :: window
    type(MPI_Request) :: requests(3)

    call MPI_Init()
    call MPI_Comm_rank(MPI_COMM_WORLD, rank)
    grid(2, :) = rank + 1
    call MPI_Irecv(grid(1, :), 4, MPI_INTEGER, 1 - rank, 0, MPI_COMM_WORLD, requests(1)) ! named
    call MPI_Isend(grid(2, :), 4, MPI_INTEGER, 1 - rank, 0, MPI_COMM_WORLD, requests(2))
    call MPI_Iallreduce(grid(2, :), sums(1, :), 4, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, requests(3))
    if (command_argument_count() > 0) grid(1, 3) = 9
    call MPI_Waitall(3, requests, MPI_STATUSES_IGNORE) ! named
    if (any(grid(1, :) /= 2 - rank) .or. any(sums(1, :) /= 3)) error stop 'wrong data'

    call MPI_Win_create(memory, 16_MPI_ADDRESS_KIND, 4, MPI_INFO_NULL, MPI_COMM_WORLD, window)
    call MPI_Win_fence(0, window)
    if (rank == 0 .or. command_argument_count() > 0) call put(window%MPI_VAL, rank)
    call MPI_Win_fence(0, window)
    call MPI_Win_free(window)
    call MPI_Finalize()
end program

subroutine put(window, value)
    use mpi
    implicit none
    integer :: window, value, error
    call MPI_Put(value, 1, MPI_INTEGER, 1, 2_MPI_ADDRESS_KIND, 1, MPI_INTEGER, window, error) ! named
end subroutine
