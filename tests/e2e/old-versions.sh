# What release 0.1.0 left behind still opens: the journals of `faults own-crash`, which were never sealed, and a trace
# of `manners window`, whose one-sided calls it recorded by name only. traces/ has more of its sealed traces.
source "$(dirname "$0")/harness.sh"
use debian-mpich
tar -xzf "$tests/old-versions/1.tar.gz"

check 1 unsealed
expect '.verdict == "crash" and .rank == 1 and .blame == "application"'
expect_valid_otf2 unsealed
replay 0 unsealed debian-openmpi
expect '.verdict == "clean" and .recorded == "crash" and .skipped == [] and .checked_bytes > 0'

check 0 by-name
run 125 mpireplay by-name --mpi "$launcher"
expect_text '^skipped, as not replayable: .*2 MPI_Put.*4 MPI_Win_fence'

# In format 2: the journals of `long-run 10 deadlock 2000` on two ranks, one of which had filled its window.
rm -r unsealed
tar -xzf "$tests/old-versions/2.tar.gz"
run 1 mpitrace check --json --last 50 unsealed
expect '.verdict == "hang" and (.findings | map(.kind)) == ["deadlock"] and .calls_before > 20000'
check 1 unsealed
expect '.verdict == "hang" and (.findings | map(.kind)) == ["deadlock"] and .calls == 21864 and .calls_before == 0'
expect_valid_otf2 unsealed
replay 1 unsealed debian-openmpi --timeout 1
expect '.reproduced'
