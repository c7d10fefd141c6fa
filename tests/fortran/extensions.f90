! The extensions can be taken from the modules that Open MPI has for them, alone or beside the main ones.
! ranks: 2
! mpiexec: --with-ft ulfm
module classic
contains
  logical function agrees(comm)
    use mpi_ext
    integer :: comm, flag, ierror
    flag = 6
    call MPIX_Comm_agree(comm, flag, ierror)
    agrees = flag == 6 .and. ierror /= MPIX_ERR_REVOKED
  end function

  logical function is_revoked(comm)
    include 'mpif.h'
    include 'mpif-ext.h'
    integer :: comm, ierror
    call MPIX_Comm_is_revoked(comm, is_revoked, ierror)
  end function
end module

program extensions
  use classic
  use mpi_f08
  use mpi_f08_ext
  implicit none
  type(MPI_Comm) :: survivors
  integer(kind=MPI_ADDRESS_KIND) :: survives
  logical :: found

  call MPI_Init()
  call MPI_Comm_get_attr(MPI_COMM_WORLD, MPIX_FT, survives, found)
  call check(found .and. survives == 1, 'failures to be survived')
  call MPIX_Comm_shrink(MPI_COMM_WORLD, survivors)
  call check(agrees(survivors%MPI_VAL), 'an agreement')
  call MPI_Barrier(MPI_COMM_WORLD)
  call MPIX_Comm_revoke(survivors)
  call check(is_revoked(survivors%MPI_VAL), 'a revoked communicator')
  call MPI_Comm_free(survivors)
  call MPI_Finalize()
contains
  include 'check.inc'
end program
