! Fortran's calls are in the profile.
! ranks: 2
! mpiexec: --profile
! fails:   MPI_Barrier
program from_fortran
    implicit none
    include 'mpif.h'
    integer :: ierror
    call MPI_Init(ierror)
    call MPI_Barrier(MPI_COMM_WORLD, ierror)
    call MPI_Abort(MPI_COMM_WORLD, 3, ierror)
end program
