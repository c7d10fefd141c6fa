! Every kind of callback is called as Fortran expects, and attributes cross to C.
! ranks: 2
module callbacks
  use, intrinsic :: iso_c_binding
  use mpi_f08
  implicit none
  integer :: seen = 0
  interface
    integer(c_int) function get_in_c(comm, key, value, flag) bind(c, name='MPI_Comm_get_attr')
      import
      integer(c_intptr_t), value :: comm
      integer(c_int), value :: key
      type(c_ptr) :: value
      integer(c_int) :: flag
    end function
  end interface
contains
  include 'check.inc'

  subroutine multiply(invec, inoutvec, len, datatype)
    type(c_ptr), value :: invec, inoutvec
    integer :: len
    type(MPI_Datatype) :: datatype
    integer, pointer :: left(:), right(:)
    call check(datatype == MPI_INTEGER, 'the datatype')
    call c_f_pointer(invec, left, [len])
    call c_f_pointer(inoutvec, right, [len])
    right = left * right
  end subroutine

  subroutine note_error(comm, error_code)
    type(MPI_Comm) :: comm
    integer :: error_code
    if (comm == MPI_COMM_WORLD) seen = error_code
  end subroutine

  subroutine add_state(oldcomm, comm_keyval, extra_state, attribute_val_in, attribute_val_out, flag, ierror)
    type(MPI_Comm) :: oldcomm
    integer :: comm_keyval, ierror
    integer(kind=MPI_ADDRESS_KIND) :: extra_state, attribute_val_in, attribute_val_out
    logical :: flag
    attribute_val_out = attribute_val_in + extra_state
    flag = oldcomm == MPI_COMM_WORLD
    ierror = MPI_SUCCESS
  end subroutine

  subroutine note_value(comm, comm_keyval, attribute_val, extra_state, ierror)
    type(MPI_Comm) :: comm
    integer :: comm_keyval, ierror
    integer(kind=MPI_ADDRESS_KIND) :: attribute_val, extra_state
    seen = int(attribute_val - 2_8**40)
    ierror = MPI_SUCCESS
  end subroutine

  subroutine query(extra_state, status, ierror)
    integer(kind=MPI_ADDRESS_KIND) :: extra_state
    type(MPI_Status) :: status
    integer :: ierror
    status%MPI_TAG = int(extra_state)
    ierror = MPI_SUCCESS
  end subroutine

  subroutine release(extra_state, ierror)
    integer(kind=MPI_ADDRESS_KIND) :: extra_state
    integer :: ierror
    extra_state = 0
    ierror = MPI_SUCCESS
  end subroutine

  subroutine cancel(extra_state, complete, ierror)
    integer(kind=MPI_ADDRESS_KIND) :: extra_state
    logical :: complete
    integer :: ierror
    seen = merge(1, 2, complete)
    ierror = MPI_SUCCESS
  end subroutine

  subroutine negate(userbuf, datatype, count, filebuf, position, extra_state, ierror)
    type(c_ptr), value :: userbuf, filebuf
    type(MPI_Datatype) :: datatype
    integer :: count, ierror
    integer(kind=MPI_OFFSET_KIND) :: position
    integer(kind=MPI_ADDRESS_KIND) :: extra_state
    integer, pointer :: items(:), stored(:)
    call c_f_pointer(userbuf, items, [position + count])
    call c_f_pointer(filebuf, stored, [count])
    stored = -items(position + 1:)
    ierror = MPI_SUCCESS
  end subroutine

  subroutine extent_from_state(datatype, extent, extra_state, ierror)
    type(MPI_Datatype) :: datatype
    integer(kind=MPI_ADDRESS_KIND) :: extent, extra_state
    integer :: ierror
    extent = extra_state
    ierror = MPI_SUCCESS
  end subroutine
end module

program main
  use callbacks
  implicit none
  type(MPI_Op) :: op
  type(MPI_Errhandler) :: handler
  type(MPI_Comm) :: copy
  type(MPI_Request) :: request
  type(MPI_Status) :: status
  type(MPI_File) :: file
  type(c_ptr) :: address
  integer(kind=MPI_ADDRESS_KIND), pointer :: cell
  integer(kind=MPI_ADDRESS_KIND), volatile :: state
  integer :: rank, numbers(2), ierror, key, found

  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  call MPI_Op_create(multiply, .true., op)
  call MPI_Allreduce([2, 3] + rank, numbers, 2, MPI_INTEGER, op, MPI_COMM_WORLD)
  call check(all(numbers == [6, 12]), 'the products')

  call MPI_Comm_create_errhandler(note_error, handler)
  call MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler)
  call MPI_Send(rank, 1, MPI_INTEGER, 99, 0, MPI_COMM_WORLD, ierror)
  call check(seen == MPI_ERR_RANK .and. ierror == MPI_ERR_RANK, 'the handler to see the error')

  call MPI_Comm_create_keyval(add_state, note_value, key, 2_8**40)
  call MPI_Comm_set_attr(MPI_COMM_WORLD, key, 7_8)
  call MPI_Comm_dup(MPI_COMM_WORLD, copy)
  call check(get_in_c(int(copy%MPI_VAL, c_intptr_t), key, address, found) == 0, 'C to get the attribute')
  call c_f_pointer(address, cell)
  call check(cell == 2_8**40 + 7, 'C to get a pointer to the value')
  call MPI_Comm_free(copy)
  call check(seen == 7 .and. copy == MPI_COMM_NULL, 'the delete callback')

  state = 42
  call MPI_Grequest_start(query, release, cancel, state, request)
  call MPI_Cancel(request)
  call MPI_Grequest_complete(request)
  call MPI_Wait(request, status)
  call check(seen == 2 .and. status%MPI_TAG == 42 .and. state == 0, 'the callbacks of a request')

  call MPI_Register_datarep('negated', MPI_CONVERSION_FN_NULL, negate, extent_from_state, 4_8)
  call MPI_File_open(MPI_COMM_SELF, ' file' // achar(48 + rank) // '  ', MPI_MODE_CREATE + MPI_MODE_RDWR, MPI_INFO_NULL, file)
  call MPI_File_set_view(file, 0_8, MPI_INTEGER, MPI_INTEGER, 'negated', MPI_INFO_NULL)
  call MPI_File_write_at(file, 0_8, [3, 4], 2, MPI_INTEGER, MPI_STATUS_IGNORE)
  call MPI_File_read_at(file, 0_8, numbers, 2, MPI_INTEGER, MPI_STATUS_IGNORE)
  call check(all(numbers == [-3, -4]), 'a conversion on the way out only')
  call MPI_File_close(file)
  call MPI_Finalize()
end program
