! The mpi module converts strings, indices and arrays of handles, and takes any type of buffer.
! ranks: 1 3
program conversions
  use, intrinsic :: iso_c_binding, only: c_f_pointer, c_ptr
  use mpi
  implicit none
  integer :: ierror, rank, ranks

  call MPI_Init(ierror)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, ierror)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks, ierror)
  call strings()
  call indices()
  call datatypes()
  call neighbors()
  call memory()
  call MPI_Finalize(ierror)
contains
  include 'check.inc'

  subroutine strings()
    character(len=MPI_MAX_OBJECT_NAME) :: name
    character(len=8) :: value
    integer :: info, length
    logical :: flag
    call MPI_Comm_set_name(MPI_COMM_SELF, '  me  ', ierror)
    name = repeat('x', len(name))
    call MPI_Comm_get_name(MPI_COMM_SELF, name, length, ierror)
    call check(name == '  me' .and. length == 4, 'a name to keep its leading blanks')

    call MPI_Info_create(info, ierror)
    call MPI_Info_set(info, ' key ', '  a value  ', ierror)
    value = 'before'
    length = 0
    call MPI_Info_get_string(info, 'key', length, value, flag, ierror)
    call check(flag .and. length == 7 .and. value == 'before', 'the length alone')
    length = 3
    call MPI_Info_get_string(info, 'key', length, value, flag, ierror)
    call check(length == 7 .and. value == 'a v', 'the start of the value')
    call MPI_Info_get(info, 'none', 8, value, flag, ierror)
    call check(.not. flag .and. value == 'a v', 'an absent key to leave the value')
    call MPI_Info_get(info, 'key', 8, value, flag, ierror)
    call check(flag .and. value == 'a value', 'the whole value')
    call MPI_Info_free(info, ierror)
    call check(info == MPI_INFO_NULL, 'a null handle')
  end subroutine

  subroutine indices()
    integer :: requests(3), statuses(MPI_STATUS_SIZE, 3), found(3), count, index
    character(len=5), asynchronous :: word
    real, asynchronous :: number
    requests = MPI_REQUEST_NULL
    call MPI_Waitany(3, requests, index, MPI_STATUS_IGNORE, ierror)
    call check(index == MPI_UNDEFINED, 'no index')
    call MPI_Irecv(word, 5, MPI_CHARACTER, 0, 1, MPI_COMM_SELF, requests(2), ierror)
    call MPI_Irecv(number, 1, MPI_REAL, 0, 2, MPI_COMM_SELF, requests(3), ierror)
    call MPI_Send('hello', 5, MPI_CHARACTER, 0, 1, MPI_COMM_SELF, ierror)
    call MPI_Waitany(3, requests, index, MPI_STATUS_IGNORE, ierror)
    call check(index == 2 .and. requests(2) == MPI_REQUEST_NULL .and. word == 'hello', 'the second request')
    call MPI_Send([2.0], 1, MPI_REAL, 0, 2, MPI_COMM_SELF, ierror)
    call MPI_Waitsome(3, requests, count, found, statuses, ierror)
    call check(count == 1 .and. found(1) == 3 .and. statuses(MPI_TAG, 1) == 2, 'the third request')
    call MPI_Waitsome(3, requests, count, found, MPI_STATUSES_IGNORE, ierror)
    call check(count == MPI_UNDEFINED, 'no count')
    call many_requests(7)
    call many_requests(300)
  end subroutine

  subroutine many_requests(total)
    integer :: total, requests(total), found(total), count, i
    integer, asynchronous :: values(total)
    do i = 1, total
      call MPI_Irecv(values(i), 1, MPI_INTEGER, 0, i, MPI_COMM_SELF, requests(i), ierror)
    end do
    call MPI_Ssend([total], 1, MPI_INTEGER, 0, total, MPI_COMM_SELF, ierror)
    call MPI_Testsome(total, requests, count, found, MPI_STATUSES_IGNORE, ierror)
    call check(count == 1 .and. found(1) == total .and. all(requests(:total - 1) /= MPI_REQUEST_NULL), 'the last request')
    do i = 1, total - 1
      call MPI_Send([i], 1, MPI_INTEGER, 0, i, MPI_COMM_SELF, ierror)
    end do
    call MPI_Waitall(total, requests, MPI_STATUSES_IGNORE, ierror)
    call check(all(requests == MPI_REQUEST_NULL) .and. all(values == [(i, i = 1, total)]), 'all requests')
  end subroutine

  subroutine datatypes()
    integer, volatile :: whole
    double precision, volatile :: fraction
    integer :: both, integers(3), types(3), bytes, exchanged(ranks), i
    integer(kind=MPI_ADDRESS_KIND) :: addresses(2)
    call MPI_Get_address(whole, addresses(1), ierror)
    call MPI_Get_address(fraction, addresses(2), ierror)
    call MPI_Type_create_struct(2, [1, 1], addresses, [MPI_INTEGER, MPI_DOUBLE_PRECISION], both, ierror)
    call MPI_Type_commit(both, ierror)
    whole = rank + 5
    fraction = rank + 2
    call MPI_Bcast(MPI_BOTTOM, 1, both, 0, MPI_COMM_WORLD, ierror)
    call check(whole == 5 .and. nint(fraction) == 2, 'absolute addresses')
    types = -1
    call MPI_Type_get_contents(both, 3, 2, 3, integers, addresses, types, ierror)
    call check(all(types == [MPI_INTEGER, MPI_DOUBLE_PRECISION, -1]), 'the contents')
    call MPI_Sizeof([(0d0, 0d0)], bytes, ierror)
    call check(bytes == 16, 'the size of a complex number')

    exchanged = rank
    call MPI_Alltoallw(MPI_IN_PLACE, [0], [0], [MPI_DATATYPE_NULL], exchanged, [(1, i = 1, ranks)], &
                       [(4 * i, i = 0, ranks - 1)], [(MPI_INTEGER, i = 1, ranks)], MPI_COMM_WORLD, ierror)
    call check(all(exchanged == [(i, i = 0, ranks - 1)]), 'an exchange in place')
  end subroutine

  subroutine neighbors()
    integer :: ring, ins, outs, sizes(1), at(1), got(1)
    logical :: weighted, periods(1)
    call MPI_Cart_create(MPI_COMM_WORLD, 1, [ranks], [.true.], .false., ring, ierror)
    call MPI_Cart_get(ring, 1, sizes, periods, at, ierror)
    call check(periods(1) .eqv. .true., 'a periodic grid')
    call MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, 1, [modulo(rank - 1, ranks)], MPI_UNWEIGHTED, &
                                        1, [modulo(rank + 1, ranks)], MPI_UNWEIGHTED, MPI_INFO_NULL, .false., ring, ierror)
    call MPI_Dist_graph_neighbors_count(ring, ins, outs, weighted, ierror)
    call check(.not. weighted, 'no weights')
    call MPI_Neighbor_alltoallw(rank, [1], [0_8], [MPI_INTEGER], got, [1], [0_8], [MPI_INTEGER], ring, ierror)
    call check(got(1) == modulo(rank - 1, ranks), 'the rank before')
  end subroutine

  subroutine memory()
    type(c_ptr) :: base
    integer, pointer :: numbers(:)
    integer(kind=MPI_ADDRESS_KIND) :: value
    integer :: win
    logical :: flag
    call MPI_Win_allocate(40_8, 4, MPI_INFO_NULL, MPI_COMM_WORLD, base, win, ierror)
    call c_f_pointer(base, numbers, [10])
    call MPI_Win_get_attr(win, MPI_WIN_BASE, value, flag, ierror)
    call check(value == loc(numbers), 'the base')
    call MPI_Win_get_attr(win, MPI_WIN_SIZE, value, flag, ierror)
    call check(value == 40, 'the size')
    call MPI_Win_free(win, ierror)
  end subroutine
end program
