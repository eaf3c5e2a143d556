# The recorder leaves a program's behaviour alone, and the replayer says what it cannot do. Argument: the library.
source "$(dirname "$0")/harness.sh"
use "$1"
compile programs/manners.c -pthread

for scenario in threads-in-turn threads-at-once window unreadable own-handler wanders glances asks-weakly large-lists; do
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

record trace 2 ./manners errors-return
check 1 trace
expect '.verdict == "clean" and (.findings | map(.kind)) == ["truncation"]'
# A null buffer is the one argument that another library might follow instead of refusing.
replay 125 trace "$mpi"
expect '.verdict == "clean" and .checked_bytes == 400 and .skipped == [{call: "MPI_Send", count: 2}]'

compile programs/exceptions.cpp
record trace 2 ./exceptions
run 0 mpitrace dump trace --ranks 0 --function allreduce
expect_text "$(site programs/exceptions.cpp 'the sum')"
check 0 trace
expect_clean_everywhere trace
