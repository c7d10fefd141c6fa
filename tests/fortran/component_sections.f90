! mpi_f08 uses a section of components, substrings or complex parts in place, so a request may outlive its call.
! ranks: 1 2
program components
  use, intrinsic :: iso_fortran_env, only: compiler_version
  use mpi_f08
  implicit none
  type :: body
    character(len=5) :: name = '.....'
    integer :: id = 0
    double precision :: place(3) = 0
    complex :: phase = 0
  end type
  type(body), asynchronous :: bodies(4), grid(2, 3)
  integer, parameter :: counting(6) = [1, 2, 3, 4, 5, 6]
  integer :: ranks

  call MPI_Init()
  call MPI_Comm_size(MPI_COMM_WORLD, ranks)
  if (.not. MPI_SUBARRAYS_SUPPORTED) then
    call check(index(compiler_version(), 'GCC version 1') == 0 .or. compiler_version() < 'GCC version 12', 'an old compiler')
    call MPI_Finalize()
    stop
  end if
  call messages()
  call persistent(bodies)
  call collective()
  call one_sided()
  call addresses()
  call polymorphic(ranks, counting)
  call MPI_Finalize()
contains
  include 'check.inc'

  subroutine messages()
    type(MPI_Request) :: requests(4)
    call MPI_Irecv(grid%id, 6, MPI_INTEGER, 0, 0, MPI_COMM_SELF, requests(1))
    call MPI_Irecv(bodies(4:1:-2)%place(2), 2, MPI_DOUBLE_PRECISION, 0, 1, MPI_COMM_SELF, requests(2))
    call MPI_Irecv(bodies(:2)%name(2:3), 4, MPI_CHARACTER, 0, 2, MPI_COMM_SELF, requests(3))
    call MPI_Irecv(bodies%phase%im, 4_MPI_COUNT_KIND, MPI_REAL, 0, 3, MPI_COMM_SELF, requests(4))
    call MPI_Send(counting, 6, MPI_INTEGER, 0, 0, MPI_COMM_SELF)
    call MPI_Send(dble(counting), 2, MPI_DOUBLE_PRECISION, 0, 1, MPI_COMM_SELF)
    call MPI_Send('abcd', 4, MPI_CHARACTER, 0, 2, MPI_COMM_SELF)
    call MPI_Send(real(counting), 4, MPI_REAL, 0, 3, MPI_COMM_SELF)
    call MPI_Waitall(4, requests, MPI_STATUSES_IGNORE)
    call check(all(reshape(grid%id, [6]) == counting), 'a component in two dimensions')
    call check(all(nint(bodies%place(2)) == [0, 2, 0, 1]), 'an element of a component, backwards')
    call check(all(bodies(:3)%name == ['.ab..', '.cd..', '.....']), 'substrings')
    call check(all(nint(aimag(bodies%phase)) == counting(:4)) .and. all(nint(real(bodies%phase)) == 0), 'imaginary parts')
  end subroutine

  subroutine persistent(some)
    class(body), asynchronous :: some(:)
    type(MPI_Request) :: request
    integer :: round, got(4)
    call MPI_Send_init(some%id, 4, MPI_INTEGER, 0, 0, MPI_COMM_SELF, request)
    do round = 1, 2
      some%id = round * counting(:4)
      call MPI_Start(request)
      call MPI_Recv(got, 4, MPI_INTEGER, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE)
      call MPI_Wait(request, MPI_STATUS_IGNORE)
      call check(all(got == round * counting(:4)), 'fresh data from a polymorphic array')
    end do
    call MPI_Request_free(request)
  end subroutine

  subroutine collective()
    type(MPI_Request) :: request
    bodies%id = counting(:4)
    call MPI_Iallreduce(MPI_IN_PLACE, bodies%id, 4, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, request)
    call MPI_Wait(request, MPI_STATUS_IGNORE)
    call check(all(bodies%id == ranks * counting(:4)), 'the sums')
  end subroutine

  subroutine one_sided()
    integer, asynchronous :: exposed(4)
    type(MPI_Win) :: win
    integer :: ierror
    exposed = -counting(:4)
    call MPI_Win_create(exposed, 16_MPI_ADDRESS_KIND, 4, MPI_INFO_NULL, MPI_COMM_WORLD, win)
    call MPI_Win_fence(0, win)
    call MPI_Get(bodies%id, 4, MPI_INTEGER, 0, 0_MPI_ADDRESS_KIND, 4, MPI_INTEGER, win)
    call MPI_Win_fence(0, win)
    call check(all(bodies%id == -counting(:4)), 'what the window holds')
    call MPI_Win_free(win)
    call MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN)
    call MPI_Win_create(bodies%id, 16_MPI_ADDRESS_KIND, 4, MPI_INFO_NULL, MPI_COMM_WORLD, win, ierror)
    call check(ierror == MPI_ERR_BUFFER, 'a window on a component to be refused')
  end subroutine

  subroutine polymorphic(one, many)
    class(*), intent(in) :: one, many(:)
    type(MPI_Request) :: request
    integer :: ierror(2), got(2)
    call MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN)
    call MPI_Isend(one, 1, MPI_INTEGER, 0, 0, MPI_COMM_SELF, request, ierror(1))
    call MPI_Isend(many, 2, MPI_INTEGER, 0, 0, MPI_COMM_SELF, request, ierror(2))
    call check(all(ierror == MPI_ERR_BUFFER), 'what gfortran describes wrongly to be refused')
    call MPI_Sendrecv(many, 2, MPI_INTEGER, 0, 0, got, 2, MPI_INTEGER, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE)
    call check(all(got == [1, 2]), 'a blocking call to take it')
  end subroutine

  subroutine addresses()
    integer(kind=MPI_ADDRESS_KIND) :: of_section, of_first
    call MPI_Get_address(bodies%id, of_section)
    call MPI_Get_address(bodies(1)%id, of_first)
    call check(of_section == of_first, 'the address of the first element')
  end subroutine
end program
