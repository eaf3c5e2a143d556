"""The 8 B ping-pong of calls.c, through mpi4py."""

from mpi4py import MPI

ROUNDS = 100000
world, item = MPI.COMM_WORLD, bytearray(8)
rank = world.rank
world.Barrier()
began = MPI.Wtime()
for _ in range(ROUNDS):
    for turn in range(2):
        if turn == rank:
            world.Send(item, 1 - rank)
        else:
            world.Recv(item, 1 - rank)
if rank == 0:
    print("mpi4py", round((MPI.Wtime() - began) * 1e9 / (2 * ROUNDS)))
