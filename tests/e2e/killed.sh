# A healthy job is killed at seeded random instants: all ranks or just one, while recording or while sealing. Each
# trace opens, has every call that was begun, is valid OTF2, and replays clean. Arguments: the library, how often.
source "$(dirname "$0")/harness.sh"
use "$1"
compile programs/busy.c -O1
RANDOM=${SEED:-1}

all_have_begun() {
    ! od -An -td4 -N16 barriers | grep -qw 0
}

for ((attempt = 1; attempt <= $2; attempt++)); do
    head -c 32 /dev/zero >barriers
    rounds=1000000
    ((attempt % 5)) || rounds=300 # short enough to be caught as it seals
    start_job trace 4 ./busy $rounds barriers
    until all_have_begun; do
        ! has_ended "$job" || fail "the job did not start"
    done
    mapfile -t pids < <(descendants "$job")
    mapfile -t ranks < <(ps -o pid=,comm= "${pids[@]}" | awk '$2 == "busy" { print $1 }')
    ((attempt % 5)) || until [[ -d trace/trace ]] || has_ended "$job"; do :; done
    ((attempt % 5 == 0)) || sleep "0.0$((RANDOM % 90 + 10))"
    if ((attempt % 3 == 0 && ${#ranks[@]})); then
        kill -KILL "${ranks[RANDOM % ${#ranks[@]}]}" 2>/dev/null || true
        sleep 0.01
    fi
    kill -KILL "${ranks[@]}" "${pids[@]}" "$job" 2>/dev/null || true
    wait "$job" 2>/dev/null || true
    await_death "${pids[@]}"

    # Sealing is killed too, and must start over without loss.
    ((attempt % 4)) || timeout --foreground -s KILL "0.00$((RANDOM % 9 + 1))" mpitrace info trace >/dev/null 2>&1 || true
    mpitrace check --json trace >out 2>err || true
    expect '(.verdict == "stopped" or .verdict == "clean") and .findings == [] and (.running | not)'
    expect_valid_otf2 trace
    read -ra begun < <(od -An -td4 -N16 barriers)
    run 0 mpitrace dump trace --function barrier
    for rank in 0 1 2 3; do
        recorded=$(grep -c "^$rank " out || true)
        ((recorded == begun[rank] || recorded == begun[rank] - 1)) || fail "rank $rank began ${begun[rank]} barriers, not $recorded"
        # A barrier that another rank got through had reached the library.
        ((recorded >= $(grep -v 'never returned' out | cut -d' ' -f1 | uniq -c | awk '$1 > most { most = $1 } END { print most + 0 }'))) ||
            fail "rank $rank lacks a barrier that others completed"
    done
    replay 0 trace "$( ((RANDOM % 3)) && echo debian-mpich || echo debian-openmpi)"
    expect '.verdict == "clean" and .skipped == []'
done
