"""Uses mpi4py as its users do: pickled objects, buffers, a window and a file."""

from array import array

from mpi4py import MPI

world = MPI.COMM_WORLD
rank, size = world.rank, world.size
after, before = (rank + 1) % size, (rank - 1) % size

assert world.bcast({"steps": 3} if rank == 0 else None) == {"steps": 3}
assert world.sendrecv("x" * rank, dest=after, source=before) == "x" * before
assert world.allgather([rank] * rank) == [[r] * r for r in range(size)]
assert world.allreduce(rank) == sum(range(size))
sending = world.isend({"from": rank}, dest=after, tag=7)
assert world.recv(source=MPI.ANY_SOURCE, tag=7) == {"from": before}
sending.wait()

values = array("d", [rank] * 100)
world.Allreduce(MPI.IN_PLACE, values, op=MPI.MAX)
assert values == array("d", [size - 1] * 100)

half = world.Split(rank % 2)
assert half.scatter(range(half.size)) == half.rank
half.Free()

memory = array("i", [0] * 16)
window = MPI.Win.Create(memory, memory.itemsize, comm=world)
mine = array("i", [rank] * 16)
window.Fence()
window.Put(mine, after)
window.Fence()
window.Free()
assert memory == array("i", [before] * 16)

file = MPI.File.Open(world, "ranks.data", MPI.MODE_CREATE | MPI.MODE_RDWR | MPI.MODE_DELETE_ON_CLOSE)
file.Write_at_all(rank * 64, mine)
file.Sync()
world.Barrier()
file.Sync()
file.Read_at_all(after * 64, memory)
file.Close()
assert memory == array("i", [after] * 16)
print("all is right")
