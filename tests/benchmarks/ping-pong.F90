! The 8 B ping-pong of calls.c, through the Fortran bindings.
program ping_pong
  use mpi
  implicit none
  integer, parameter :: rounds = 100000
  integer :: rank, error, round, turn
  double precision :: item, began

  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  item = 0
  call MPI_Barrier(MPI_COMM_WORLD, error)
  began = MPI_Wtime()
  do round = 1, rounds
    do turn = 0, 1
      if (turn == rank) then
        call MPI_Send(item, 1, MPI_DOUBLE_PRECISION, 1 - rank, 0, MPI_COMM_WORLD, error)
      else
        call MPI_Recv(item, 1, MPI_DOUBLE_PRECISION, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE, error)
      end if
    end do
  end do
  if (rank == 0) print '(a, i0)', 'Fortran ', nint((MPI_Wtime() - began) * 1d9 / (2 * rounds))
  call MPI_Finalize(error)
end program
