! Array sections with gaps may lie on a device, whether MPI gets a datatype for them or a copy.
program sections
    use, intrinsic :: iso_c_binding
    use mpi_f08
    implicit none
    interface
        type(c_ptr) function device_memory(bytes) bind(c)
            import
            integer(c_size_t), value :: bytes
        end function
        subroutine device_copy(to, from, bytes) bind(c)
            import
            type(c_ptr), value :: to, from
            integer(c_size_t), value :: bytes
        end subroutine
    end interface
    integer, target :: model(6, 50), found(6, 50)
    integer, pointer :: grid(:, :)
    integer :: rank, nth

    call MPI_Init()
    call MPI_Comm_rank(MPI_COMM_WORLD, rank)
    model = reshape([(nth + 1000 * rank, nth = 1, size(model))], shape(model))
    call c_f_pointer(device_memory(c_sizeof(model)), grid, shape(model))
    call device_copy(c_loc(grid), c_loc(model), c_sizeof(model))
    call work(model)
    call work(grid)
    call device_copy(c_loc(found), c_loc(grid), c_sizeof(model))
    if (any(found /= model) .or. model(4, 1) /= 1006) error stop 1
    call MPI_Finalize()
contains
    subroutine work(a)
        integer, asynchronous :: a(:, :)
        type(MPI_Request) :: request
        call MPI_Sendrecv(a(1, :), 50, MPI_INTEGER, 1 - rank, 0, a(2, :), 50, MPI_INTEGER, 1 - rank, 0, MPI_COMM_WORLD, &
                          MPI_STATUS_IGNORE)
        call MPI_Allreduce(a(3, :), a(4, :), 50, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD)
        call MPI_Ialltoall(a(5, 50:1:-1), 25, MPI_INTEGER, a(6, :), 25, MPI_INTEGER, MPI_COMM_WORLD, request)
        call MPI_Wait(request, MPI_STATUS_IGNORE)
    end subroutine
end program
