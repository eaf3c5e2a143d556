# Deadlocks are told from each other and from a rank that computes, in a live job and after SIGKILL, and they
# replay. Argument: the library.
source "$(dirname "$0")/harness.sh"
use "$1"
compile programs/faults.c

while read -r scenario ranks call stuck; do
    record_hang trace "$ranks" ./faults "$scenario"
    check 1 trace
    wanted=".verdict == \"hang\" and .blame == \"application\" and .call == \"$call\" and finding(\"deadlock\").ranks == $stuck"
    expect "$wanted and (.running | not) and any(.stack[]; .function == \"main\" and .line > 0)"
    expect_valid_otf2 trace
    replay 1 trace "$mpi" --timeout 0.5
    expect "$wanted and .recorded == \"hang\" and .reproduced"
done <<TABLE
both-receive 4 MPI_Recv [0,1]
any-deadlock 3 MPI_Waitany [0,1,2]
all-deadlock 3 MPI_Waitall [0,1]
polling 2 MPI_Test [0,1]
left-behind 2 MPI_Recv [1]
different-collectives 3 MPI_Gather [0,1,2]
both-send 4 MPI_Send [0,1,2,3]
TABLE

# Ranks that did the same are shown together, and the stacks no longer need the program.
mv faults elsewhere
run 1 mpitrace check trace
expect_text '^hang: 4 of 4 ranks are deadlocked \(application\)'
expect_text "^  ranks 0,2  MPI_Send  1 MiB to 1,3, tag 0, on world +$(site programs/faults.c both-send)"
expect_text "^ +send_then_receive  $(site programs/faults.c both-send)"
mv elsewhere faults

# Rank 2 could still send what rank 0 waits for.
start_job trace 3 ./faults any-computing
await 60 test -e trace/journal/0.evidence -a -e trace/journal/1.evidence
sleep 2
check 0 trace
expect '.verdict == "clean" and .running'
kill_job
check 1 trace
expect '.verdict == "stopped" and .findings == []'
run 1 mpitrace check trace
expect_text 'while rank 2 computed'
replay 0 trace "$mpi"
expect '.verdict == "clean" and .recorded == "stopped" and .reproduced == null'

# A batch system may kill the launcher first, and MPICH then gives up in the call that was waiting for it.
[[ $mpi == *mpich* ]] || exit 0
start_job trace 2 ./faults left-behind
await 120 shows trace '.verdict == "hang" and (.stack | length > 0)'
mapfile -t pids < <(descendants "$job")
kill -KILL "$job" "${pids[0]}"
wait "$job" 2>/dev/null || true
await_death "${pids[1]}"
kill -KILL "${pids[@]}" 2>/dev/null || true
await_death "${pids[@]}"
check 1 trace
expect '.verdict == "hang" and .call == "MPI_Recv" and .other_failures == []'
