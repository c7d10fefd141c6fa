! What a program built with MPICH's mpif.h and mpi_f08 holds, linked to Debian's sonames.
! ranks: 2
! abis: mpich
! libraries: libmpichfort.so.12 libmpifort.so.12 libmpich.so.12
module link_constants
  use, intrinsic :: iso_c_binding, only: c_int
  integer(c_int), bind(c, name='MPIR_F08_MPI_IN_PLACE') :: f08_in_place
end module

program prebuilt
  use link_constants
  implicit none
  integer, parameter :: world = int(z'44000000'), integer_type = int(z'4c00041b'), plus = int(z'58000003')
  integer, parameter :: tag_ub = int(z'64400002')
  integer :: bottom, in_place, status_ignore(5)
  common /mpipriv1/ bottom, in_place, status_ignore
  interface
    subroutine mpi_allreduce_f08ts(sendbuf, recvbuf, count, datatype, op, comm, ierror)
      type(*), dimension(..) :: sendbuf, recvbuf
      integer :: count, datatype, op, comm
      integer, optional :: ierror
    end subroutine
  end interface
  integer :: ierror, rank, numbers(3), requests(1), status(5), both, extent
  integer(kind=8) :: largest
  logical :: found

  call mpi_init(ierror)
  call mpi_comm_rank(world, rank, ierror)
  numbers = 1
  call mpi_allreduce(in_place, numbers, 3, integer_type, plus, world, ierror)
  call mpi_allreduce_f08ts(f08_in_place, numbers(::2), 2, integer_type, plus, world)
  call check(all(numbers == [4, 2, 4]), 'both sums')
  call mpi_isend(numbers, 1, integer_type, 1 - rank, 9, world, requests(1), ierror)
  call mpi_recv(numbers(2), 1, integer_type, -2, -1, world, status, ierror)
  call mpi_wait(requests, status_ignore, ierror)
  call check(status(3) == 1 - rank .and. status(4) == 9 .and. all(status_ignore == 0), 'the status')
  call mpi_type_struct(2, [1, 1], [0, 8], [integer_type, integer_type], both, ierror)
  call mpi_type_extent(both, extent, ierror)
  call check(extent == 12, 'the default integers of MPI-1')
  call mpi_comm_get_attr(world, tag_ub, largest, found, ierror)
  call check(found .and. largest >= 32767, 'a predefined attribute, under its Fortran key')
  call mpi_finalize(ierror)
contains
  include 'check.inc'
end program
