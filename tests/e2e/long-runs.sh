# Jobs too long to keep whole. Arguments: a part; and for crash and deadlock, the steps and the cap in MiB.
source "$(dirname "$0")/harness.sh"
ulimit -c 0
use debian-mpich
c_compiler -w -g -c "$tests/cases/reduce-in-place-nonzero-root.c" -Dmain=case_main -DMPI_Init=case_init -o case.o
compile programs/long-run.c -O2 case.o
steps=${2:-3000} cap=${3:-1} limit=1500
deadlock=".verdict == \"hang\" and .blame == \"application\" and .site == \"$(site programs/long-run.c 'the deadlock')\""
only_deadlock="$deadlock and (.findings | map(.kind)) == [\"deadlock\"] and .findings[0].ranks == [0, 1, 2, 3]"

# Until the command succeeds. A segment is at most 1 MiB, and an eighth of the cap.
expect_within_cap_until() {
    local size
    until "$@"; do
        size=$(du -sb trace 2>/dev/null | cut -f1) || true
        ((${size:-0} <= 4 * (cap << 20) + 4 * (cap < 8 ? cap << 17 : 1 << 20))) || fail "the folder has $size bytes"
        sleep 0.1
    done
}

is_stuck() {
    ! has_ended "$job" || fail "the job ended"
    [[ -e trace/journal/0.evidence ]] && { mpitrace check --json --last 10 trace 2>/dev/null || true; } | holds '.verdict == "hang"'
}

record_deadlock() {
    start_job trace 4 "$@"
    await "$limit" is_stuck
    sleep 0.5 # for the heartbeats of the other ranks
    kill_job
}

crash() {
    need_debian_12
    local crashed='.verdict == "crash" and .call == "MPI_Reduce" and .findings == []'
    start_job trace 4 env MPIRECORD_MAX_SIZE="${cap}M" ./long-run "$steps" case
    expect_within_cap_until has_ended "$job"
    await 30 is_settled_at_end
    run 1 mpitrace check --json --last 100 trace
    expect "$crashed and .calls < 1500 and .calls_before > 360 * $steps"
    number=$(jq .call_number out)
    replay 1 trace debian-mpich --last 100
    expect "$crashed and .reproduced and .blame == \"library\""
    [[ -d trace/journal ]] || fail "--last sealed the trace in place"

    check 1 trace
    expect "$crashed and .call_number == $number and .calls > 100000 and .calls_before > 0"
    expect_valid_otf2 trace
    replay 1 trace debian-mpich
    expect "$crashed and .reproduced"
    replay 0 trace mpich-5.0.2 --last 2k
    expect '.verdict == "clean" and .skipped == []'

    run 0 mpitrace pack trace --last 100 -o end.tar.zst
    expect_text '^it has only the last [0-9,]+ calls'
    check 1 end.tar.zst
    expect "$crashed and .call_number == $number"
    run 0 mpitrace report trace --last 100 -o end.md
    expect_text '^That is only the last [0-9,]+ calls' end.md
    run 0 mpitrace reduce trace --last 100 --mpi "$launcher" --json -o small
    expect '.verdict == "crash" and .calls <= 20 * .ranks'
    run 2 mpitrace diff trace end.tar.zst
    expect_one_line 'do not begin at the same call'
}

is_settled_at_end() {
    { mpitrace check --json --last 1 trace 2>/dev/null || true; } | holds '.running == false'
}

deadlock() {
    start_job trace 4 env MPIRECORD_MAX_SIZE="${cap}M" ./long-run "$steps" deadlock
    expect_within_cap_until is_stuck
    sleep 0.5
    kill_job
    check 1 trace
    expect "$only_deadlock and .calls_before > 0"
    replay 1 trace debian-openmpi --timeout 1
    expect "$deadlock and .reproduced"
}

# Rank 0 keeps a twentieth of the time that the others do.
uneven() {
    record trace 4 env MPIRECORD_MAX_SIZE=1M ./long-run 1500 clean 8000
    run 0 mpitrace info --json trace
    stored=$(jq .calls out)
    check 0 trace
    expect ".calls < $stored - 50000"
    expect_clean_everywhere trace
}

payloads() {
    cap=2
    start_job trace 4 env MPIRECORD_MAX_SIZE=2m MPIRECORD_PAYLOAD=full ./long-run 2500 deadlock
    expect_within_cap_until is_stuck
    kill_job
    run 0 mpitrace pack trace --last 200 -o end.tar.zst
    (($(stat -c %s end.tar.zst) < 100000)) || fail "payloads from before the cut were packed"
    run 0 mpitrace dump end.tar.zst --ranks 1 --function Isend --payload
    expect_text "$((2499 * 4 + 1 + 43))"
}

settings() {
    record trace 2 env MPIRECORD_MAX_SIZE=lots ./long-run 1 clean
    expect_text 'ignoring MPIRECORD_MAX_SIZE=lots, and keeping everything' job
    record trace 2 env MPIRECORD_MAX_SIZE=64 ./long-run 1 clean
    expect_text 'MPIRECORD_MAX_SIZE=64 is too small.*keeping 1 MiB' job
    run 0 mpitrace check --json trace --last 1e6
    expect '.calls_before == 0'
    for value in 0 -5 1.5 ten ''; do
        run 2 mpitrace check --last "$value" trace
        expect_one_line "--last needs a number of calls"
    done
    start_job gone 2 env MPIRECORD_MAX_SIZE='1.5 MiB' MPIRECORD_KEEP=failed ./long-run 1000 clean
    wait "$job" || fail "the job failed"
    [[ $(wc -l <job) == 1 && ! -e gone ]] || fail "a run that ended well left its trace, or a warning"
}

expect_newest_kept() {
    [[ $(grep -c 'drops its oldest calls' job) -ge 1 ]] || fail "it did not say that it drops calls"
    expect_text "$1" job
    run 1 mpitrace check --json "${2:-trace}"
    expect "$only_deadlock and .calls_before > 0"
}

short_disk() {
    fixture file-system
    export UCX_MEM_EVENTS=no # or it goes around the fixture's mmap
    preload=$PWD/file-system.so record_deadlock env FILE_SYSTEM=quota QUOTA=3500000 ./long-run 1500 deadlock
    expect_newest_kept 'quota exceeded'
    record_deadlock prlimit --fsize=9000000 ./long-run 2500 deadlock
    expect_newest_kept "limit on a file's size"
    [[ $TEST_ISOLATED == yes ]] || return 0
    mkdir small
    mount -t tmpfs -o size=24m tmpfs small
    record small/trace 4 ./long-run 2000 clean
    expect_text 'drops its oldest calls.*the disk is nearly full' job
    head -c 1M /dev/zero >small/results || fail "the application has no room left"
    run 0 mpitrace check --json small/trace
    expect '.verdict == "clean" and .calls_before > 0'
    umount small
}

unmapped() {
    fixture file-system
    export UCX_MEM_EVENTS=no # or it goes around the fixture's mmap
    local way preload=$PWD/file-system.so
    for way in refuses faults evicts; do
        record_deadlock env FILE_SYSTEM=$way FAULT_AFTER=8 ./long-run 600 deadlock
        [[ $(grep -c 'loses its last 0.2 s' job) == 1 ]] || fail "$way: the window of loss is not stated once"
        check 1 trace
        expect "$only_deadlock and (.calls_before > 0) == (\"$way\" == \"evicts\")"
    done
    need_debian_12
    record_ending trace 4 env FILE_SYSTEM=refuses MPIRECORD_MAX_SIZE=1M ./long-run 1500 case
    check 1 trace
    expect '.verdict == "crash" and .call == "MPI_Reduce" and all(.findings[]; .kind == "lost-ranks")'
    record trace 4 env FILE_SYSTEM=faults FAULT_AFTER=4 ./long-run 300 clean
    check 0 trace
    expect '.calls_before == 0'
}

expect_lost() {
    check 1 "$1"
    expect '.verdict == "stopped" and .blame == "unknown" and (.findings | map(.kind)) == ["lost-ranks"]'
    expect '.findings[0] | .ranks == [2, 3] and .hosts == ["node1"] and .blame == "unknown" and (.text | test("on node1"))'
    run 1 mpitrace check --json --last 300 "$1"
    expect '.verdict == "stopped" and (.findings | map(.kind)) == ["lost-ranks"] and .findings[0].ranks == [2, 3]'
}

# Copies the journals of ranks 2 and 3 as they are at one instant.
copy_node() {
    local pids
    mapfile -t pids < <(pgrep -x long-run)
    kill -STOP "${pids[@]}"
    sleep 0.1
    mkdir "$1"
    cp trace/journal/[23].0.journal "$1"
    kill -CONT "${pids[@]}"
}

has_grown() {
    [[ $(stat -c %s trace/journal/3.0.journal 2>/dev/null) -gt $1 ]]
}

lost_node() {
    [[ $TEST_ISOLATED == yes ]] || skip "the nodes need host names of their own"
    local size
    for size in '' 1M; do
        # shellcheck disable=SC2016
        start_job trace 4 env MPIRECORD_MAX_SIZE="$size" unshare --uts bash -c 'hostname node$((PMI_RANK / 2)) && exec ./long-run 2000 deadlock'
        await 60 has_grown 500000
        copy_node earlier
        await "$limit" is_stuck
        sleep 0.7 # the survivors outlive the node
        kill_job
        for copy in deleted rewound truncated; do cp -r trace $copy; done
        rm deleted/journal/[23].*
        expect_lost deleted
        rm rewound/journal/[23].*
        cp earlier/* rewound/journal
        expect_lost rewound
        replay 0 rewound debian-openmpi --last 300 --layout 1x4
        rm truncated/journal/[23].evidence
        truncate -s -300K truncated/journal/[23].0.journal
        [[ -n $size ]] || expect_lost truncated
        rm -r deleted rewound truncated earlier
    done
}

sealing() {
    record_deadlock ./long-run 2500 deadlock
    # Only the last segments are read, so damage before them goes unnoticed.
    cp -r trace damaged
    dd if=/dev/zero of=damaged/journal/1.0.journal bs=1K seek=1000 count=1 conv=notrunc status=none
    run 1 mpitrace check --json --last 1000 damaged
    expect "$only_deadlock"
    run 2 mpitrace info damaged
    expect_one_line '1.0.journal is damaged'

    taskset -c 0 mpitrace info trace >out 2>err &
    await 60 test -e trace/journal/0.summary
    kill -KILL $!
    wait $! || true
    before=$(stat -c %i%y trace/trace/0.evt)
    cp -r trace interrupted
    run 0 mpitrace info trace
    [[ $(stat -c %i%y trace/trace/0.evt) == "$before" ]] || fail "a rank that was done was sealed again"
    run 1 mpitrace check --json interrupted
    expect "$only_deadlock and .calls_before == 0"
    expect_text '^mpitrace: by the last 1000 calls of each rank: hang: 4 of 4 ranks are deadlocked' err
    run 1 mpitrace check --json --last 1000 trace
    expect "$only_deadlock and .calls < 6000"
}

"${1//-/_}"
