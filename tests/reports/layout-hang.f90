! Ranks 39 to 44 of 60 combine a vector in pairs. As in BLACS, the one that sends posts the receive for the
! answer first, on the same buffer.
program combine
  use mpi
  implicit none
  integer :: rank, error, grid

  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  call MPI_Comm_split(MPI_COMM_WORLD, merge(1, MPI_UNDEFINED, rank >= 39 .and. rank <= 44), rank, grid, error)
  if (grid /= MPI_COMM_NULL) call combine_pair(grid)
  call MPI_Barrier(MPI_COMM_WORLD, error)
  call MPI_Finalize(error)
end program

subroutine combine_pair(grid)
  use mpi
  implicit none
  integer, intent(in) :: grid
  integer, parameter :: n = 20000
  complex(8), asynchronous, save :: vector(n) = 1
  integer :: own, request, error

  call MPI_Comm_rank(grid, own, error)
  if (mod(own, 2) == 0) then
    call MPI_Irecv(vector, n, MPI_DOUBLE_COMPLEX, own + 1, 1, grid, request, error) ! pending
    call MPI_Send(vector, n, MPI_DOUBLE_COMPLEX, own + 1, 0, grid, error) ! overlapping
    call MPI_Wait(request, MPI_STATUS_IGNORE, error)
  else
    call MPI_Recv(vector, n, MPI_DOUBLE_COMPLEX, own - 1, 0, grid, MPI_STATUS_IGNORE, error)
    call MPI_Send(vector, n, MPI_DOUBLE_COMPLEX, own - 1, 1, grid, error)
  end if
end subroutine
