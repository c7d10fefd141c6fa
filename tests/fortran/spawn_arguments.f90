! The commands and arguments of spawned programs lose their padding, and count only at the root.
! ranks: 2
program spawner
  use mpi_f08
  implicit none
  type(MPI_Comm) :: parent, children
  character(len=1000) :: self(2)
  character(len=6) :: words(2, 3), word
  integer :: rank, codes(2), lengths(2), i

  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  call MPI_Comm_get_parent(parent)
  if (parent /= MPI_COMM_NULL) then
    lengths = 0
    do i = 1, command_argument_count()
      call get_command_argument(i, word, lengths(i))
    end do
    call MPI_Send(lengths, 2, MPI_INTEGER, 0, 0, parent)
    call MPI_Comm_disconnect(parent)
  else
    call get_command_argument(0, self(1))
    self(2) = self(1)
    words(1, :) = [' a b  ', 'four  ', '      ']
    words(2, :) = ['x     ', '      ', 'never ']
    call MPI_Comm_spawn_multiple(merge(2, 99999, rank == 0), self, words, [1, 1], [MPI_INFO_NULL, MPI_INFO_NULL], 0, &
                                 MPI_COMM_WORLD, children, codes)
    call expect(reshape([3, 4, 1, 0], [2, 2]))
    call MPI_Comm_spawn(self(1), words(1, :), 1, MPI_INFO_NULL, 0, MPI_COMM_WORLD, children, MPI_ERRCODES_IGNORE)
    call expect(reshape([3, 4], [2, 1]))
    call MPI_Comm_spawn(self(1), MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, MPI_COMM_WORLD, children, MPI_ERRCODES_IGNORE)
    call expect(reshape([0, 0], [2, 1]))
  end if
  call MPI_Finalize()
contains
  include 'check.inc'

  subroutine expect(wanted)
    integer, intent(in) :: wanted(:, :)
    integer :: child
    do child = 1, merge(size(wanted, 2), 0, rank == 0)
      call MPI_Recv(lengths, 2, MPI_INTEGER, child - 1, 0, children, MPI_STATUS_IGNORE)
      call check(all(lengths == wanted(:, child)), 'the lengths of the arguments')
    end do
    call MPI_Comm_disconnect(children)
  end subroutine
end program
