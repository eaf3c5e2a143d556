# What release 0.1.0 left behind still opens: the journals of `faults own-crash`, which were never sealed, and a trace
# of `manners window`, whose one-sided calls it recorded by name only. traces/ has more of its sealed traces.
source "$(dirname "$0")/harness.sh"
use debian-mpich
tar -xzf "$tests/version-1/traces.tar.gz"

check 1 unsealed
expect '.verdict == "crash" and .rank == 1 and .blame == "application"'
expect_valid_otf2 unsealed
replay 0 unsealed debian-openmpi
expect '.verdict == "clean" and .recorded == "crash" and .skipped == [] and .checked_bytes > 0'

check 0 by-name
run 125 mpireplay by-name --mpi "$launcher"
expect_text '^skipped, as not replayable: .*2 MPI_Put.*4 MPI_Win_fence'
