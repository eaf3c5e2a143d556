# The replayer stops all that it started, lets a debugger in, and is not fooled by a slow machine. Argument: the
# library.
source "$(dirname "$0")/harness.sh"
use "$1"
compile programs/faults.c
record_hang deadlock 3 ./faults both-receive
record_ending fatal 2 ./faults truncated

engines_run() {
    (($(pgrep -fc -- "--as-engine $TMPDIR") == $1))
}

nothing_runs() {
    ! pgrep -f -- "--as-[a-z]* $TMPDIR" >/dev/null
}

replay 1 deadlock "$mpi" --timeout 0.5 --wrap "sh -c '\"\$@\"; true' -"
expect '.verdict == "hang"'
nothing_runs || fail "processes were left behind"

for signal in INT TERM KILL; do
    mpireplay deadlock --mpi "$launcher" --timeout 600 >out 2>err &
    await 60 engines_run 3
    kill -$signal $!
    status=0
    wait $! || status=$?
    ((status == 128 + $(kill -l $signal))) || fail "exit status $status after SIG$signal"
    [[ $signal == KILL ]] || { nothing_runs && ! compgen -G "$TMPDIR/mpireplay-*"; } || fail "SIG$signal left something behind"
    await 30 nothing_runs
done

mpireplay deadlock --mpi "$launcher" --timeout 0.5 --hold >out 2>err &
await 60 grep -q 'rank 2  pid' err
sleep 1
pid=$(awk '$1 == "rank" && $2 == 0 { print $4 }' err)
grep -qa -- --as-engine "/proc/$pid/cmdline" || fail "$pid is not a waiting engine"
kill -INT $!
wait $! && fail "a hang is a failure"
expect_text '^hang: 2 of 3 ranks'
nothing_runs || fail "--hold left processes behind"

# Under the user's own launcher, there is still one report.
for trace in deadlock:3:hang fatal:2:crash; do
    IFS=: read -r trace ranks verdict <<<"$trace"
    run 1 "${mpiexec[@]}" -n "$ranks" mpireplay "$trace" --timeout 0.5
    [[ $(grep -c "^$verdict: " out) == 1 ]] || fail "expected one report"
    expect_text 'This is the recorded failure'
    await 30 nothing_runs
done

# At the lowest priority beside busy loops, ranks go without a core for far longer than the timeout.
compile programs/plain.c
record healthy 3 ./plain
hogs=()
for ((i = 0; i < 2 * $(nproc); i++)); do
    timeout 15 sh -c 'while :; do :; done' &
    hogs+=($!)
done
replay 0 healthy "$mpi" --timeout 0.2 --wrap 'nice -n 19'
kill "${hogs[@]}" 2>/dev/null || true
