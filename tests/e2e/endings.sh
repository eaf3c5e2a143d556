# However a job ends, its trace says how, and the job ends as it would have without the recorder. Argument: the
# library.
source "$(dirname "$0")/harness.sh"
use "$1"
compile programs/faults.c -O2
ulimit -c 0

has_saved_names() {
    [[ $(find trace/journal -name '*.symbols' -size +0 2>/dev/null | wc -l) == 2 ]]
}

# A crash in the application's own code has its line, and is not acted out.
for scenario in own-crash handled-crash; do
    record_ending trace 3 ./faults $scenario
    ((job_status != 0)) || fail "the crash was swallowed"
    [[ $scenario == own-crash ]] || expect_text "the application's handler ran" job
    check 1 trace
    expect '.verdict == "crash" and .blame == "application" and .rank == 1 and .call == null and .signal == 11 and .fault_address == 0'
    expect ".stack[0] | .function == \"own_crash\" and \"faults.c:\\(.line)\" == \"$(site programs/faults.c own-crash)\""
    expect_valid_otf2 trace
    run 0 mpireplay trace --mpi "$launcher"
    expect_text "own code, at $(site programs/faults.c own-crash)"
    expect_text 'does not act it out'
done

# The names are kept even if the program is gone before anything opens the trace.
for scenario in own-crash both-receive; do
    cp faults doomed
    start_job trace 3 ./doomed $scenario
    [[ $scenario == own-crash ]] || await 60 has_saved_names
    [[ $scenario == own-crash ]] || kill_job
    await 60 has_ended "$job"
    rm doomed
    await 30 is_settled trace
    run 1 mpitrace check trace
    expect_text "^ +${scenario/-/_}  $(site programs/faults.c $scenario)"
done

# The library's own handler still has its say.
record_ending trace 3 ./faults own-crash
expect_text 'Process received signal|Caught signal 11|Segmentation fault' job

# A fault is fatal in the same way as before: by the same signal, with a core dump where one is due.
compile programs/faults.c
mkdir cores
for preloaded in "" "$recorder"; do
    (cd cores && ulimit -c "$(ulimit -Hc)" && LC_ALL=C bash -c 'env LD_PRELOAD="$1" ../faults short-receive; echo "status $?"' - "$preloaded" 2>&1 |
        grep -Eo '^status [0-9]+|core dumped') >"death${preloaded:+-recorded}" || true
done
expect_text 'status 139' death
diff death death-recorded >out || fail "the process died differently"
rm -r cores

record_ending trace 2 ./faults stack-overflow
check 1 trace
expect '.verdict == "crash" and .blame == "application" and .stack[1].function == "descend"'

while read -r scenario ranks call kind; do
    record_ending trace "$ranks" ./faults "$scenario"
    wanted=".verdict == \"crash\" and .blame == \"application\" and .call == \"$call\" and has_kind(\"$kind\")"
    check 1 trace
    expect "$wanted"
    replay 1 trace "$mpi"
    expect "$wanted and .reproduced"
done <<TABLE
truncated 2 MPI_Recv truncation
bad-rank 2 MPI_Send invalid-argument
short-receive 1 MPI_Sendrecv short-buffer
TABLE

record_ending trace 3 ./faults aborts
((job_status == 42)) || fail "MPI_Abort's code became $job_status"
check 1 trace
expect '.verdict == "stopped" and .call == "MPI_Abort" and .rank == 1 and .blame == "application"'
replay 0 trace "$mpi"
expect '.verdict == "clean" and .recorded == "stopped"'

# UCX aborts a rank whose peer is gone. The shell hides the death from the launcher for long enough.
if [[ $mpi == debian-mpich ]]; then
    record_ending trace 2 sh -c './faults killed-sender; sleep 2'
    run 1 mpitrace check trace
    expect_text '^stopped: '
    expect_text 'Rank 1 was killed first, .* aborted rank 0'
fi

# With a rank's journal missing there is still an archive, which is made again when that turns up.
start_job trace 3 ./faults any-computing
await 60 test -e trace/journal/0.evidence -a -e trace/journal/1.evidence
kill_job
mv trace/journal/2.0.journal .
check 1 trace
expect '.verdict == "stopped" and (.findings | map(.kind)) == ["lost-ranks"] and .findings[0].ranks == [2]'
expect_valid_otf2 trace
replay 0 trace "$mpi"
mv 2.0.journal trace/journal/
check 1 trace
expect '.verdict == "stopped" and .findings == [] and .calls == 13'
[[ ! -e trace/journal ]] || fail "the journals were kept"

record_ending trace 3 ./faults exits
check 1 trace
expect '.verdict == "stopped" and .rank == 1 and (.summary | test("status 5"))'
replay 0 trace "$mpi"
