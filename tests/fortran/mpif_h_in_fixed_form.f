! mpif.h works in fixed form: sentinels, statuses, functions, and the
! attributes of MPI-1.
! ranks: 1 3
      program fixed
      implicit none
      include 'mpif.h'
      integer ierror, rank, ranks, total(1), got(1), key, value, copy
      integer status(MPI_STATUS_SIZE), count, request
      integer(kind=MPI_ADDRESS_KIND) base
      logical flag
      call MPI_INIT(ierror)
      call MPI_COMM_RANK(MPI_COMM_WORLD, rank, ierror)
      call PMPI_COMM_SIZE(MPI_COMM_WORLD, ranks, ierror)
      total = rank + 1
      call MPI_ALLREDUCE(MPI_IN_PLACE, total, 1, MPI_INTEGER, MPI_SUM,
     &     MPI_COMM_WORLD, ierror)
      call check(total(1) .eq. ranks * (ranks + 1) / 2, 'the sum')

      call MPI_ISEND(total, 1, MPI_INTEGER, rank, 7, MPI_COMM_WORLD,
     &     request, ierror)
      call MPI_RECV(got, 1, MPI_INTEGER, MPI_ANY_SOURCE, MPI_ANY_TAG,
     &     MPI_COMM_WORLD, status, ierror)
      call MPI_WAIT(request, MPI_STATUS_IGNORE, ierror)
      call MPI_GET_COUNT(status, MPI_INTEGER, count, ierror)
      call check(status(MPI_SOURCE) .eq. rank, 'the source')
      call check(status(MPI_TAG) .eq. 7 .and. count .eq. 1, 'a status')
      call check(request .eq. MPI_REQUEST_NULL, 'a null request')
      call check(all(MPI_STATUS_IGNORE .eq. 0), 'an untouched sentinel')

      base = 2_8**40
      call check(MPI_AINT_DIFF(MPI_AINT_ADD(base, base), base)
     &     .eq. base, 'address arithmetic')
      call check(MPI_WTICK() .gt. 0 .and. MPI_WTICK() .lt. 1, 'a tick')

      call MPI_KEYVAL_CREATE(MPI_DUP_FN, MPI_NULL_DELETE_FN, key, 0,
     &     ierror)
      call MPI_ATTR_PUT(MPI_COMM_WORLD, key, -5, ierror)
      call MPI_COMM_DUP(MPI_COMM_WORLD, copy, ierror)
      call MPI_ATTR_GET(copy, key, value, flag, ierror)
      call check(flag .and. value .eq. -5, 'the copied attribute')
      call MPI_ATTR_GET(copy, MPI_TAG_UB, value, flag, ierror)
      call check(flag .and. value .ge. 32767, 'the largest tag')
      call MPI_TYPE_EXTENT(MPI_DOUBLE_COMPLEX, value, ierror)
      call check(value .eq. 16, 'a removed routine to work')
      call MPI_PCONTROL(1)
      call MPI_FINALIZE(ierror)
      contains
      include 'check.inc'
      end
