! mpi_f08 takes sections with gaps in blocking, nonblocking, persistent and one-sided calls, and large counts.
! ranks: 1 3
! abis: standard mpich
program sections
  use, intrinsic :: iso_c_binding, only: c_associated, c_loc, c_ptr
  use mpi_f08
  implicit none
  type :: particle
    integer :: id
    double precision :: mass
  end type
  integer, asynchronous :: cube(5, 4, 3), flat(60), wide(12)
  integer :: rank, ranks, i

  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks)
  cube = reshape([(i, i = 1, 60)], shape(cube))
  call every_count()
  call other_datatypes()
  call collectives()
  call one_sided()
  call large_counts()
  call automatic_buffer()
  call MPI_Finalize()
contains
  include 'check.inc'

  subroutine every_count()
    type(MPI_Request) :: request
    integer :: wanted(18), count
    wanted = reshape(cube(5:1:-2, 2:3, :), [18])
    do count = 0, 18
      flat = 0
      call MPI_Isend(cube(5:1:-2, 2:3, :), count, MPI_INTEGER, 0, 0, MPI_COMM_SELF, request)
      call MPI_Recv(flat(::3), 20, MPI_INTEGER, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE)
      call MPI_Wait(request, MPI_STATUS_IGNORE)
      call check(all(flat(1:3 * count:3) == wanted(:count)) .and. sum(flat) == sum(wanted(:count)), 'the first elements')
    end do
  end subroutine

  subroutine other_datatypes()
    type(particle), target :: particles(3)
    integer, pointer :: ids(:)
    type(MPI_Datatype) :: pair
    type(MPI_Request) :: requests(2)
    particles = [(particle(i, 0), i = 1, 3)]
    ids => particles%id
    call MPI_Sendrecv(ids, 12, MPI_BYTE, 0, 0, flat, 12, MPI_BYTE, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE)
    call check(all(flat(:3) == [1, 2, 3]), 'a component of each element')
    wide = [(i, i = 1, 12)]
    call MPI_Sendrecv(wide(11:1:-2), 5, MPI_INTEGER, 0, 0, wide(2::2), 6, MPI_INTEGER, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE)
    call check(all(wide == [1, 11, 3, 9, 5, 7, 7, 5, 9, 3, 11, 12]), 'two sections of one array')

    call MPI_Type_contiguous(2, MPI_INTEGER, pair)
    call MPI_Type_commit(pair)
    wide = 0
    call MPI_Irecv(wide(::2), 2, pair, 0, 0, MPI_COMM_SELF, requests(1))
    call MPI_Isend(cube(1, :, 1), 16, MPI_BYTE, 0, 0, MPI_COMM_SELF, requests(2))
    call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE)
    call check(all(wide == [1, 0, 6, 0, 11, 0, 16, 0, 0, 0, 0, 0]), 'a datatype that spans elements')
  end subroutine

  subroutine collectives()
    type(MPI_Request) :: request
    logical :: done
    integer :: round
    flat = -1
    call MPI_Iallgather(rank, 1, MPI_INTEGER, flat(::2), 1, MPI_INTEGER, MPI_COMM_WORLD, request)
    done = .false.
    do while (.not. done)
      call MPI_Test(request, done, MPI_STATUS_IGNORE)
    end do
    call check(all(flat(:2 * ranks) == [(i, -1, i = 0, ranks - 1)]), 'every rank')

    call MPI_Allreduce_init(MPI_IN_PLACE, wide(::4), 3, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, MPI_INFO_NULL, request)
    do round = 1, 2
      wide = round
      call MPI_Start(request)
      call MPI_Wait(request, MPI_STATUS_IGNORE)
      call check(all(wide(::4) == round * ranks) .and. all(wide(2::4) == round), 'fresh data in each round')
    end do
    wide = 0
    call MPI_Request_free(request)
    call check(all(wide == 0), 'an inactive request to write nothing')
  end subroutine

  subroutine one_sided()
    type(MPI_Win) :: win
    integer :: ierror
    call MPI_Win_create(cube, 240_8, 4, MPI_INFO_NULL, MPI_COMM_WORLD, win)
    wide = 0
    call MPI_Win_fence(0, win)
    call MPI_Get(wide(::6), 2, MPI_INTEGER, 0, 8_8, 2, MPI_INTEGER, win)
    call MPI_Win_fence(0, win)
    call check(wide(1) == 9 .and. wide(7) == 10 .and. sum(wide) == 19, 'two elements')
    call MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN)
    call MPI_Get(wide(::6), 3, MPI_INTEGER, 0, 0_8, 3, MPI_INTEGER, win, ierror)
    call check(ierror == MPI_ERR_COUNT, 'a count beyond the section to be refused')
    call MPI_Win_free(win)
    call MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN)
    call MPI_Win_create(flat(::2), 8_8, 4, MPI_INFO_NULL, MPI_COMM_WORLD, win, ierror)
    call check(ierror == MPI_ERR_BUFFER, 'a window with gaps to be refused')
  end subroutine

  subroutine large_counts()
    type(MPI_Datatype) :: vast
    integer(kind=MPI_COUNT_KIND) :: bytes
    class(*), allocatable :: anything
    call MPI_Type_contiguous(2_8**33, MPI_BYTE, vast)
    call MPI_Type_size(vast, bytes)
    call check(bytes == 2_8**33, 'a size beyond 32 bits')
    call MPI_Bcast(cube(1, 1, :), 3_8, MPI_INTEGER, 0, MPI_COMM_SELF)
    allocate (anything, source=vast)
    call check(storage_size(anything) == 32 .and. vast /= MPI_BYTE, 'a handle to survive being polymorphic')
  end subroutine

  subroutine automatic_buffer()
    type(c_ptr) :: address
    integer :: bytes
    call MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0)
    call MPI_Buffer_detach(address, bytes)
    call check(c_associated(address, c_loc(MPI_BUFFER_AUTOMATIC)), 'the constant back')
  end subroutine
end program
