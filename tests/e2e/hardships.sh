# Whatever the recorder meets, the job's result stays the same, one line says what happened, and the trace opens.
# Arguments: the library, and the parts.
source "$(dirname "$0")/harness.sh"
use "$1"
compile programs/hardships.c -pthread
ulimit -c 0
rounds=24000 limit=60
run 0 "${mpiexec[@]}" -n 2 ./hardships works $rounds
result=$(grep '^result' out)

# expect_said [PATTERN]: the result is right, and beside the trace's place the recorder said that, or nothing.
expect_said() {
    expect_text "^$result\$" job
    grep '^mpirecord:' job | grep -v ': recording to ' >said || true
    [[ $(wc -l <said) == "$#" ]] || fail "expected $# more lines from the recorder"
    (($# == 0)) || expect_text "$1" said
}

expect_whole() {
    run 0 mpitrace info --json "$1"
    expect ".functions.MPI_Sendrecv == 2 * $rounds and .endings == [\"finalized\", \"finalized\"]"
}

expect_stopped_early() {
    run 0 mpitrace info --json "$1"
    expect ".functions.MPI_Sendrecv >= 200 and .endings == [\"incomplete\", \"incomplete\"]"
}

# Unlike `record`, this does not open the trace.
run_recorded() {
    start_job "$1" 2 "${@:2}"
    await "$limit" has_ended "$job"
    wait "$job" || fail "the job ended with status $?: $*"
}

limits() {
    run_recorded trace ./hardships lowers-limit 100000
    expect_said "stops recording and runs on.*limit on a file's size"
    expect_stopped_early trace
    run_recorded trace ./hardships lowers-limit-last 100000
    expect_said 'leaves sealing to the first command.*large'
    expect_whole trace

    # libotf2 gathers 4 MiB before it writes, and goes another way if there is more.
    fixture archive-quota
    local rounds=40000 result
    run 0 "${mpiexec[@]}" -n 2 ./hardships works $rounds
    result=$(grep '^result' out)
    preload=$PWD/archive-quota.so run_recorded limited ./hardships works $rounds
    expect_said 'leaves sealing to the first command'
    LD_PRELOAD=$PWD/archive-quota.so expect_whole limited
    [[ -d limited/journal ]] || fail "the journals are gone"
}

full_disk() {
    [[ $TEST_ISOLATED == yes ]] || return 0
    mkdir small
    mount -t tmpfs -o size=16m tmpfs small
    run_recorded small/trace ./hardships fills-disk 0
    expect_said 'stops recording and runs on.*No space left'
    expect_stopped_early small/trace
    rm small/filler
    run_recorded small/trace ./hardships fills-disk-last 1000000
    expect_said 'leaves sealing to the first command.*the disk is nearly full'
    expect_whole small/trace

    # Calls that recur have short records, so here the journals fit several times over and the archive does not.
    rm -r small/*
    run_recorded small/trace ./hardships works 80000
    expect_text 'leaves sealing to the first command.*the disk is nearly full' job
    run 0 mpitrace info --json small/trace
    expect '.functions.MPI_Sendrecv == 160000'
    [[ -z $(find small -name '*.evt') ]] || fail "sealing was begun where it had no room"

    # Rank 1 has a disk of its own, with no room for a journal.
    rm -r small/*
    mount -o remount,size=100k small
    # shellcheck disable=SC2016
    run_recorded trace sh -c '[ "${PMI_RANK:-$OMPI_COMM_WORLD_RANK}" = 0 ] || export MPIRECORD_DIR=small/trace; exec "$@"' - \
        ./hardships works $rounds
    expect_text "^$result\$" job
    [[ $(grep -c 'not recording: .*No space left.*count as lost' job) == 1 ]] || fail "the lost rank is not reported"
    check 1 trace
    expect 'has_kind("lost-ranks")'

    rm -r small/*
    mount -o remount,ro small
    run_recorded small/trace ./hardships works $rounds
    expect_said 'not recording: cannot create small/trace.*Read-only'
    run 0 mpitrace record -o small -- "${mpiexec[@]}" -n 2 ./hardships works $rounds
    expect_text "^$result\$"
    [[ $(cat err) == 'mpitrace: not recording: cannot write in '*'Read-only'* ]] || fail "expected the reason"
    umount small
}

# The program can tell the recorder's descriptors only from MPICH's.
descriptors() {
    run_recorded trace env MPIRECORD_PAYLOAD=full ./hardships closes-descriptors 1
    expect_said
    expect_whole trace
    run 0 mpitrace dump trace --ranks 0 --function Allreduce --payload
    expect_text '^ +sent'
    ! grep -q 'not kept' out || fail "payloads are missing"
    run_recorded trace ./hardships closes-descriptors 0
    expect_said
    expect_whole trace
}

threads() {
    for scenario in threads-cancelled threads-fork; do
        run_recorded trace ./hardships $scenario
        expect_said
        expect_whole trace
    done
}

memory() {
    run_recorded trace ./hardships exhausts-memory
    expect_said 'stops recording and runs on.*out of memory'
    expect_stopped_early trace
    run_recorded trace ./hardships exhausts-memory-last 3000000
    expect_said 'leaves sealing to the first command.*memory is short'
    expect_whole trace
}

company() {
    fixture counting-tool -I"$tests/.."
    for side in above preload; do
        local above='' preload=''
        printf -v $side %s "$PWD/counting-tool.so"
        run_recorded trace ./hardships works $rounds
        expect_said
        [[ $(grep -c "^the tool saw $rounds exchanges" job) == 2 ]] || fail "$side: the tool missed calls"
        expect_whole trace
    done

    mkdir own
    fixture own-libraries
    cp own-libraries.so own/libxxhash.so.0
    preload=$PWD/own-libraries.so run_recorded trace env LD_LIBRARY_PATH="$PWD/own" MPIRECORD_MAX_SIZE=2M \
        MPIRECORD_PAYLOAD=full ./hardships works $rounds
    expect_said
    expect_whole trace
}

# Each job waits until the other has its folder.
two_jobs() {
    local pids=() name
    for name in first second; do
        mpitrace record -o 'one földer' -- sh -c "printenv MPIRECORD_DIR >$name; until [ -e first -a -e second ]; do sleep 0.01; done; exec \"\$@\"" - \
            timeout "$limit" "${mpiexec[@]}" -n 2 ./hardships works $rounds >$name.log 2>&1 </dev/null &
        pids+=($!)
    done
    for name in "${pids[@]}"; do
        wait "$name" || fail "a job failed: $(cat ./*.log)"
    done
    for name in first second; do
        cp $name.log job
        expect_said
        [[ $(wc -l <job) == 2 ]] || fail "expected the result and the trace's place"
        grep -qF "recording to $(cat $name)/trace.otf2" job || fail "the ranks did not get the folder meant for them"
    done
    expect_whole 'one földer'
    expect_whole 'one földer.2'
}

static() {
    gcc -w -D_GNU_SOURCE -I"/usr/include/$(gcc -dumpmachine)/mpich" "$tests/programs/hardships.c" -s -o stripped \
        -l:libmpich.a -l:libhwloc.so.15 -l:libucp.so.0 -l:libucs.so.0 -lm -pthread
    MPIRECORD_KEEP=failed run 0 mpitrace record -o nothing -- mpiexec.mpich -n 2 ./stripped works $rounds
    expect_text "^$result\$"
    [[ $(cat err) == 'mpitrace: nothing was recorded: ./stripped has MPI linked statically'* ]] || fail "expected the reason"
    [[ ! -e nothing ]] || fail "an empty folder was left"
    run 1 mpitrace doctor stripped
    expect_text '^static-mpi: stripped has MPI linked statically'

    gcc -static -s -x c - -o whole <<<'int main(void) { return 4; }'
    run 4 mpitrace record -o nothing -- ./whole
    expect_one_line 'nothing was recorded: ./whole is linked statically'
    run 1 mpitrace doctor whole
    expect_text '^static-mpi: whole is linked statically'
    strip -o mpitrace "$build/bin/mpitrace"
    run 0 mpitrace doctor ./mpitrace
}

for part in "${@:2}"; do
    "${part//-/_}"
done
