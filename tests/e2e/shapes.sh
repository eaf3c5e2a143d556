# --ranks and -n. Argument: lammps, large, programs or failures.
source "$(dirname "$0")/harness.sh"
use debian-openmpi
ulimit -c 0

expect_clean() {
    expect '.verdict == "clean" and .skipped == [] and .checked_bytes > 0 and '"$1"
}

# The bytes that a trace's ranks sent as messages.
sent_bytes() {
    otf2-print "$1/trace.otf2" | awk '/^MPI_I?SEND / { sub(/.*Length: /, ""); sum += $1; count++ } END { print count, sum }'
}

lammps() {
    record trace 4 lmp -in /usr/share/lammps/examples/melt/in.melt -log none
    targets=(debian-mpich debian-openmpi)
    for layout in 1x4 2x2 3+1 cyclic:2; do
        replay 0 trace "${targets[turn++ % 2]}" --layout $layout
        expect_clean ".layout == \"$layout\""
    done
    read -r messages bytes < <(sent_bytes trace)
    for processes in 1 2 3 8 13; do
        replay 0 trace "${targets[turn++ % 2]}" -n $processes -o "on-$processes"
        expect_clean ".ranks == $processes and .recorded_ranks == 4 and any(.changes[]; test(\"plain communicator\"))"
        copies=$((processes < 4 ? 1 : processes / 4)) # rank 0 alone, in the last copy, has nobody to send to
        [[ $(sent_bytes "on-$processes") == "$((copies * messages)) $((copies * bytes))" ]] || fail "messages were lost on $processes"
    done
}

large() {
    "$build/tests/generate-trace" trace 36 32 5
    run 0 prlimit --nofile=64 mpitrace check --json trace
    expect '.verdict == "clean" and .calls == 1152 * 69'
    replay 0 trace debian-mpich -n 8 -o folded
    expect_clean '.ranks == 8 and .recorded_ranks == 1152 and .recorded_layout == "36x32" and .layout == "8x1"'
    [[ $(sent_bytes folded) == "$((1152 * 4 * 5)) $((1152 * 4 * 5 * 512))" ]] || fail "messages were lost"
    replay 0 trace debian-mpich --ranks 544-607
    expect_clean '.ranks == 64 and .layout == "2x32"'
}

# These make every kind of message, collective, communicator and datatype.
programs() {
    use debian-mpich
    for program in point-to-point collectives communicators datatypes; do
        compile "programs/$program.c"
        record trace 5 "./$program" 5
        for shape in '-n 1' '-n 3' '-n 8' '--ranks 1-' '--ranks 0,2-3 -n 2'; do
            read -ra shape <<<"$shape"
            replay 0 trace debian-openmpi "${shape[@]}"
            expect '.verdict == "clean" and .skipped == []'
        done
    done
}

failures() {
    traces=$tests/../traces
    replay 1 "$traces/both-send-first" "$mpi" --ranks 2-3 --timeout 0.5
    expect '.verdict == "hang" and .reproduced and .ranks == 2 and .rank == 0 and .recorded_rank == 2'
    replay 0 "$traces/both-send-first" "$mpi" --ranks 1-2
    replay 1 "$traces/both-send-first" "$mpi" -n 6 --timeout 0.5
    expect 'finding("deadlock").ranks == [range(6)]'
    replay 125 "$traces/both-send-first" "$mpi" -n 2
    expect_one_line 'cannot replay 4 ranks on 2 processes: the trace ends in a deadlock'
    while read -r trace shape message; do
        replay 125 "$traces/$trace" "$mpi" "$shape"
        expect_one_line "$message"
    done <<TABLE
rput-short-rows -n9 MPI_Win_[a-z]* is one-sided communication
file-seek-end-large -n9 MPI_File_[a-z]* is I/O
neighbor-alltoallv-periodic-pair -n1 MPI_Neighbor_alltoallv is a neighbourhood collective
neighbor-alltoallv-periodic-pair --ranks=0 MPI_Neighbor_alltoallv needs the topology
intercomm-split-without-leaders -n2 MPI_Intercomm_create is the making of an intercommunicator
intercomm-split-without-leaders --ranks=0-1 MPI_Intercomm_create makes an intercommunicator with ranks that are left out
TABLE
    need_debian_12
    for processes in 2 9; do
        replay 1 "$traces/allreduce-unsigned-long-min" "$mpi" -n $processes
        expect '.verdict == "wrong-answer" and .call == "MPI_Allreduce" and .site == "allreduce-unsigned-long-min.c:41"'
    done
}

turn=0
"$1"
