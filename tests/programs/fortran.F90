! The same calls through each Fortran binding: compile with -DBINDING=1 for mpif.h, 2 for mpi, 3 for mpi_f08.
program bindings
#if BINDING == 2
  use mpi
#elif BINDING == 3
  use mpi_f08
#endif
  implicit none
#if BINDING == 1
  include 'mpif.h'
#endif
#if BINDING == 3
  type(MPI_Request) :: requests(2)
  type(MPI_Status) :: status
  type(MPI_Datatype) :: row
  type(MPI_Comm) :: half
  type(MPI_Op) :: own_op
  type(MPI_Win) :: window
  type(MPI_File) :: file
  procedure(MPI_User_function) :: keep_right
#else
  integer :: requests(2), status(MPI_STATUS_SIZE), row, half, own_op, window, file
  external :: keep_right
#endif
  integer :: rank, ranks, error, total(4), round
  double precision, asynchronous :: grid(8, 8), line(8)
  logical :: done
  integer(MPI_ADDRESS_KIND) :: bytes, start
  integer(MPI_OFFSET_KIND) :: offset

  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks, error)
  grid = rank
  call MPI_Type_vector(8, 1, 8, MPI_DOUBLE_PRECISION, row, error)
  call MPI_Type_commit(row, error)
  call MPI_Irecv(line, 8, MPI_DOUBLE_PRECISION, MPI_ANY_SOURCE, 5, MPI_COMM_WORLD, requests(1), error)
  call MPI_Isend(grid, 1, row, mod(rank + 1, ranks), 5, MPI_COMM_WORLD, requests(2), error) ! the send
  done = .false.
  do while (.not. done)
    call MPI_Test(requests(1), done, status, error)
  end do
  call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE, error)
  if (nint(line(8)) /= mod(rank + ranks - 1, ranks)) stop 9
  call MPI_Comm_split(MPI_COMM_WORLD, mod(rank, 2), 0, half, error)
  total = 1
  call MPI_Allreduce(MPI_IN_PLACE, total, 4, MPI_INTEGER, MPI_SUM, half, error)
  if (total(4) /= ranks / 2) stop 9
  do round = 1, 5
    call MPI_Bcast(total, 4, MPI_INTEGER, 0, half, error) ! one twin
    if (round > 2) call MPI_Bcast(total, 4, MPI_INTEGER, 0, half, error) ! the other twin
  end do
  call MPI_Op_create(keep_right, .false., own_op, error)
  call MPI_Scan(MPI_IN_PLACE, total, 4, MPI_INTEGER, own_op, half, error)
  call MPI_Op_free(own_op, error)

  bytes = 64
  start = 0
  call MPI_Win_create(line, bytes, 8, MPI_INFO_NULL, MPI_COMM_WORLD, window, error)
  call MPI_Win_fence(0, window, error)
  call MPI_Put(grid, 1, row, mod(rank + 1, ranks), start, 8, MPI_DOUBLE_PRECISION, window, error)
  call MPI_Win_fence(0, window, error)
  call MPI_Win_free(window, error)

  offset = rank * 64
  call MPI_File_open(MPI_COMM_WORLD, 'lines', MPI_MODE_CREATE + MPI_MODE_WRONLY, MPI_INFO_NULL, file, error)
  call MPI_File_write_at_all(file, offset, line, 8, MPI_DOUBLE_PRECISION, status, error)
  call MPI_File_close(file, error)
  call MPI_Comm_free(half, error)
  call MPI_Type_free(row, error)
  call MPI_Finalize(error)
end program

subroutine keep_right()
end subroutine
