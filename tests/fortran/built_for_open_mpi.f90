! What a program built with Open MPI's mpif.h and mpi_f08 holds. Its handles differ from those of C.
! ranks: 2
! abis: openmpi
! libraries: libmpi_usempif08.so.40 libmpi_usempi_ignore_tkr.so.40 libmpi_mpifh.so.40
module procedures
  implicit none
  integer, parameter :: world = 0, integer_type = 7, rank_error = 6
  integer :: seen = -1
contains
  subroutine add(left, right, length, datatype)
    integer :: length, datatype, left(length), right(length)
    if (datatype == integer_type) right = left + right
  end subroutine

  subroutine note_error(comm, code)
    integer :: comm, code
    if (comm == world) seen = code
  end subroutine
end module

program prebuilt
  use procedures
  implicit none
  integer :: in_place, statuses_ignore(6)
  common /mpi_fortran_in_place/ in_place
  common /mpi_fortran_statuses_ignore/ statuses_ignore
  integer :: ierror, rank, numbers(2), op, handler, requests(2), bytes

  call mpi_init(ierror)
  call mpi_comm_rank_f08(world, rank, ierror)
  call mpi_op_create(add, .true., op, ierror)
  numbers = rank + 1
  call mpi_allreduce_f08(in_place, numbers, 2, integer_type, op, world, ierror)
  call check(all(numbers == 3), 'the sums')
  call mpi_isend(numbers, 1, integer_type, 1 - rank, 0, world, requests(1), ierror)
  call mpi_irecv(numbers(2), 1, integer_type, 1 - rank, 0, world, requests(2), ierror)
  call mpi_waitall(2, requests, statuses_ignore, ierror)
  call check(all(requests == 0) .and. all(statuses_ignore == 0), 'null requests')
  call mpi_comm_create_errhandler(note_error, handler, ierror)
  call mpi_comm_set_errhandler(world, handler, ierror)
  call mpi_send(numbers, 1, integer_type, 99, 0, world, ierror)
  call check(seen == rank_error, 'the handler to see the error')
  call mpi_sizeof_real64_r1([0d0], bytes, ierror)
  call check(bytes == 8, 'the size')
  call mpi_finalize(ierror)
contains
  include 'check.inc'
end program
