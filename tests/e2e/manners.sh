# The recorder leaves a program's behaviour alone, and the replayer says what it cannot do. Argument: the library.
source "$(dirname "$0")/harness.sh"
use "$1"
compile programs/manners.c -pthread

for scenario in threads-in-turn unreadable own-handler wanders large-lists; do
    record trace 2 ./manners $scenario
    [[ $(grep -c '^mpirecord:' job) == 1 ]] || fail "expected one line from the recorder"
    expect_valid_otf2 trace
    check 0 trace
    expect_clean_everywhere trace
done

record trace 2 ./manners polls-in-vain
run 0 mpitrace info --json trace
expect '.functions.MPI_Iprobe == 2000000 and .functions.MPI_Wtime == 2000000'
(($(stat -c %s trace/trace/0.evt) < 2000)) || fail "polls in vain were not folded"
replay 0 trace "$mpi"

record trace 2 ./manners threads-at-once
expect_valid_otf2 trace
check 0 trace
replay 125 trace "$mpi"
expect_one_line MPI_THREAD_MULTIPLE

record trace 2 ./manners window
run 0 mpitrace info trace
expect_text 'MPI_Put .*not replayable'
run 125 mpireplay trace --mpi "$launcher"
expect_text '^skipped, as not replayable: .*2 MPI_Put.*4 MPI_Win_fence'

record trace 2 ./manners intercommunicator
check 0 trace
replay 125 trace "$mpi"
expect_one_line MPI_Intercomm_create

record trace 2 ./manners errors-return
check 1 trace
expect '.verdict == "clean" and (.findings | map(.kind)) == ["truncation"]'
replay 125 trace "$mpi"
expect '.verdict == "clean" and .checked_bytes == 400 and (.skipped | map(.call)) == ["MPI_Send", "MPI_Bcast"]'
