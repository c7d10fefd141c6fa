! The survey's commonest routines from Fortran: through mpi_f08 with -DF08, and otherwise through mpif.h.
! It times as timer.h does, but cannot tell how the cores lay.
#ifdef F08
#define HANDLE(kind) type(kind)
#define STATUS type(MPI_Status)
#else
#define HANDLE(kind) integer
#define STATUS integer, dimension(MPI_STATUS_SIZE)
#endif
#define TIMED(name, size) do while (next_batch(name, size)); do serial = 1, calls
#define END_TIMED end do; end do

module timer
#ifdef F08
   use mpi_f08
#endif
   implicit none
#ifndef F08
   include 'mpif.h'
#endif
   integer, parameter :: BATCHES = 5, FIRST_CALLS = 10
   double precision, parameter :: BATCH_SECONDS = 0.003d0
   integer :: rank, ranks, serial, ierror, calls = 0
   character(64) :: only = ''
contains
   logical function next_batch(name, size)
      character(*), intent(in) :: name
      integer, intent(in) :: size
      integer, save :: done = -1
      double precision, save :: start = 0, seconds(BATCHES)
      double precision :: own(1), slowest(1)
      integer :: nth
      own = MPI_Wtime() - start
      next_batch = index(name, trim(only)) > 0
      if (.not. next_batch) return
      call MPI_Allreduce(own, slowest, 1, MPI_DOUBLE_PRECISION, MPI_MAX, MPI_COMM_WORLD, ierror)
      if (calls == 0) then
         calls = FIRST_CALLS
      else if (done < 0) then
         done = 0
      else if (done == 0 .and. slowest(1) < BATCH_SECONDS) then
         calls = 2*calls
      else
         done = done + 1
         seconds(done) = slowest(1)
      end if
      if (done == BATCHES) then
         do nth = 1, (BATCHES - 1)/2
            seconds(minloc(seconds, 1)) = huge(start)
         end do
         if (rank == 0) print '(a, 1x, i0, 1x, es9.3)', name, size, 1d6*minval(seconds)/calls
         calls = 0
         done = -1
         next_batch = .false.
         return
      end if
      call MPI_Barrier(MPI_COMM_WORLD, ierror)
      start = MPI_Wtime()
   end function
end module

program survey
   use timer
   implicit none
   integer, parameter :: MOST = 50000, PENDING = 24, EDGE = 96, LENGTHS(3) = [3, 90, MOST]
   double precision, asynchronous :: out(MOST*PENDING), in(MOST*PENDING), grid(EDGE, EDGE)
   HANDLE(MPI_Request) :: requests(2*PENDING)
   HANDLE(MPI_Comm) :: world
   HANDLE(MPI_Datatype) :: double
   STATUS :: status
   integer :: peer, nth, number
   logical :: flag

   call MPI_Init(ierror)
   world = MPI_COMM_WORLD
   double = MPI_DOUBLE_PRECISION
   call MPI_Comm_rank(world, rank, ierror)
   call MPI_Comm_size(world, ranks, ierror)
   if (mod(ranks, 2) /= 0) error stop 'survey takes an even number of ranks'
   call get_command_argument(1, only)
   peer = ieor(rank, 1)
   out = 0
   grid = 0
   do nth = 1, size(LENGTHS)
      call messages(LENGTHS(nth))
      call collectives(LENGTHS(nth))
      call window(LENGTHS(nth))
   end do
   call local_calls()
   call MPI_Finalize(ierror)
contains
   subroutine refresh(items)
      integer, intent(in) :: items
      out(1:items:8) = serial
   end subroutine

   subroutine messages(items)
      integer, intent(in) :: items
      integer :: tag
      TIMED('send', items)
         call refresh(items)
         if (rank < peer) call MPI_Send(out, items, double, peer, 1, world, ierror)
         call MPI_Recv(in, items, double, peer, 1, world, status, ierror)
         if (rank > peer) call MPI_Send(out, items, double, peer, 1, world, ierror)
      END_TIMED
      TIMED('sendrecv', items)
         call refresh(items)
         call MPI_Sendrecv(out, items, double, peer, 1, in, items, double, peer, 1, world, status, ierror)
      END_TIMED
      TIMED('irecv_send_wait', items)
         call refresh(items)
         call MPI_Irecv(in, items, double, peer, 1, world, requests(1), ierror)
         call MPI_Send(out, items, double, peer, 1, world, ierror)
         call MPI_Wait(requests(1), status, ierror)
      END_TIMED
      TIMED('waitall_24', items)
         do tag = 1, PENDING
            call MPI_Irecv(in(tag*items - items + 1:), items, double, peer, tag, world, requests(tag), ierror)
         end do
         do tag = 1, PENDING
            call MPI_Isend(out, items, double, peer, tag, world, requests(PENDING + tag), ierror)
         end do
         call MPI_Waitall(2*PENDING, requests, MPI_STATUSES_IGNORE, ierror)
      END_TIMED
      call MPI_Recv_init(in, items, double, peer, 1, world, requests(1), ierror)
      call MPI_Send_init(out, items, double, peer, 1, world, requests(2), ierror)
      TIMED('startall', items)
         call refresh(items)
         call MPI_Startall(2, requests, ierror)
         call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE, ierror)
      END_TIMED
      call MPI_Request_free(requests(1), ierror)
      call MPI_Request_free(requests(2), ierror)
      if (items > EDGE) return
      TIMED('row_section', items)
         grid(2, 1) = serial
         call MPI_Sendrecv(grid(2, 1:items), items, double, peer, 1, grid(EDGE, 1:items), items, double, peer, 1, &
                           world, status, ierror)
      END_TIMED
   end subroutine

   subroutine collectives(items)
      integer, intent(in) :: items
      TIMED('bcast', items)
         call refresh(items)
         call MPI_Bcast(out, items, double, mod(serial, ranks), world, ierror)
      END_TIMED
      TIMED('allreduce', items)
         call refresh(items)
         call MPI_Allreduce(out, in, items, double, MPI_SUM, world, ierror)
      END_TIMED
      TIMED('iallreduce', items)
         call refresh(items)
         call MPI_Iallreduce(out, in, items, double, MPI_MAX, world, requests(1), ierror)
         call MPI_Wait(requests(1), status, ierror)
      END_TIMED
      if (ranks > PENDING) return
      TIMED('alltoall', items)
         call refresh(items*ranks)
         call MPI_Alltoall(out, items, double, in, items, double, world, ierror)
      END_TIMED
      TIMED('allgather', items)
         call refresh(items)
         call MPI_Allgather(out, items, double, in, items, double, world, ierror)
      END_TIMED
   end subroutine

   subroutine window(items)
      integer, intent(in) :: items
      HANDLE(MPI_Win) :: win
      call MPI_Win_create(in, 8_MPI_ADDRESS_KIND*MOST, 8, MPI_INFO_NULL, world, win, ierror)
      call MPI_Win_fence(0, win, ierror)
      TIMED('fence_put', items)
         call refresh(items)
         call MPI_Put(out, items, double, peer, 0_MPI_ADDRESS_KIND, items, double, win, ierror)
         call MPI_Win_fence(0, win, ierror)
      END_TIMED
      call MPI_Win_free(win, ierror)
   end subroutine

   subroutine local_calls()
      HANDLE(MPI_Datatype) :: vector
      TIMED('barrier', 0)
         call MPI_Barrier(world, ierror)
      END_TIMED
      TIMED('comm_rank', 1)
         call MPI_Comm_rank(world, number, ierror)
      END_TIMED
      TIMED('get_count', 1)
         call MPI_Get_count(status, MPI_BYTE, number, ierror)
      END_TIMED
      TIMED('type_size', 1)
         call MPI_Type_size(double, number, ierror)
      END_TIMED
      TIMED('type_vector', EDGE)
         call MPI_Type_vector(EDGE, 1, EDGE, double, vector, ierror)
         call MPI_Type_commit(vector, ierror)
         call MPI_Type_free(vector, ierror)
      END_TIMED
      TIMED('pack_scalar', 1)
         number = 0
         call MPI_Pack(out, 1, double, in, MOST, number, world, ierror)
      END_TIMED
      TIMED('idle_iprobe', 1)
         call MPI_Iprobe(MPI_ANY_SOURCE, 2*PENDING, world, flag, status, ierror)
      END_TIMED
      call MPI_Irecv(in, 1, double, peer, 2*PENDING, world, requests(1), ierror)
      TIMED('idle_test', 1)
         call MPI_Test(requests(1), flag, status, ierror)
      END_TIMED
      TIMED('idle_testany', 1)
         call MPI_Testany(1, requests, number, flag, status, ierror)
      END_TIMED
      call MPI_Cancel(requests(1), ierror)
      call MPI_Wait(requests(1), status, ierror)
   end subroutine
end program
