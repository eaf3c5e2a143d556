# mpitrace reduce. Argument: buried, history, intermittent, deadlock or layout.
source "$(dirname "$0")/harness.sh"
# shellcheck source=tests/e2e/exported.sh
source "$tests/e2e/exported.sh"
ulimit -c 0
use debian-mpich

reduce() {
    limit=800 run 0 mpitrace reduce trace --json -o small "$@"
    jq -r '"\(.original_ranks) ranks and \(.original_calls) calls to \(.ranks) and \(.calls), in \(.replays) replays"' out
}

buried() {
    need_debian_12
    compile programs/buried.c
    record trace 8 ./buried 25000 bug
    reduce --mpi openmpi
    expect '.original_calls > 1000000 and .calls <= 20 * .ranks and .replays <= 100 and .verdict == "wrong-answer"'
    run 0 mpitrace dump small --function Allreduce --ranks 0
    expect_text "op=MPI_MIN.* at $(site programs/buried.c 'the minimum')"
}

# The failing call alone is healthy.
history() {
    compile programs/buried.c
    fixture crash-later
    record trace 3 ./buried 300
    faulty=(--mpi mpich --env LD_PRELOAD="$PWD/crash-later.so" --env ARMED_BY=3)
    run 125 mpitrace reduce trace --mpi mpich -o small
    expect_one_line 'the trace replays clean, in 30 runs'
    [[ ! -e small ]] || fail "an empty folder was left"

    mpitrace reduce trace "${faulty[@]}" -o partly >out 2>err &
    await 120 grep -q 'still fails with' err
    kill -TERM $!
    wait $! && fail "it was interrupted"
    expect_text '^interrupted, having reduced 3 ranks'
    run 1 mpireplay partly "${faulty[@]}"

    reduce "${faulty[@]}"
    expect '.ranks == 2 and .call == "MPI_Type_free"'
    run 0 mpitrace info --json small
    expect '.functions | .MPI_Waitall == 6 and .MPI_Isend == 3 and .MPI_Allreduce == null'
    check 0 small
}

intermittent() {
    compile programs/buried.c
    fixture crash-later
    record trace 4 ./buried 100
    reduce --mpi mpich --env LD_PRELOAD="$PWD/crash-later.so" --env ONE_IN=5 --env RUN_COUNTER="$PWD/runs"
    expect '.ranks == 1 and .calls <= 6 and .call == "MPI_Type_free"'
    expect_text 'seen in 3 of 15 runs' err
}

deadlock() {
    cp -r "$tests/../traces/both-send-first" trace
    reduce --mpi mpich --timeout 0.3
    expect '.ranks == 2 and .verdict == "hang"'
    run 0 mpitrace dump small --function Send
    expect_text 'count=4096, datatype=MPI_INT' # the least power of two that is not buffered
}

# The reduced trace has the layout that the failure needs.
layout() {
    need_debian_12
    compile cases/reduce-root-alone-on-node.c
    record trace 4 ./reduce-root-alone-on-node
    reduce --mpi mpich --layout 2x2
    replay 1 small "$mpi"
    expect '.verdict == "wrong-answer" and .layout == "1+2" and .emulated'
    run 0 mpitrace export small
    expect_text '^ \* Layout: +several nodes: 1\+2$'
}

"$1"
