! A solver's bookkeeping: every rank learns every rank's share, by a sum with one element for each.
program shares
  use mpi
  implicit none
  integer :: rank, ranks, step, error
  double precision, allocatable :: own(:), everyone(:)
  double precision :: residual

  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks, error)
  allocate (own(ranks), everyone(ranks))
  do step = 1, 3
    residual = step
    call MPI_Allreduce(MPI_IN_PLACE, residual, 1, MPI_DOUBLE_PRECISION, MPI_MAX, MPI_COMM_WORLD, error)
  end do
  own = 0
  own(rank + 1) = residual
  call MPI_Allreduce(own, everyone, ranks, MPI_DOUBLE_PRECISION, MPI_SUM, MPI_COMM_WORLD, error) ! the sum
  call MPI_Finalize(error)
end program
