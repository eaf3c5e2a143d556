# Traces that EZTrace records open, check clean, and replay or say which calls they cannot.
source "$(dirname "$0")/harness.sh"
command -v eztrace >/dev/null || skip "eztrace is not installed"
use debian-mpich

# EZTrace 2.0 crashes on arguments that matter only at the root, and on communicators that it did not see made.
cat >gentle.h <<'END'
#include <mpi.h>
#define MPI_Gatherv(a, b, c, d, n, ...) MPI_Gatherv(a, b, c, d, counts, __VA_ARGS__)
#define MPI_Igatherv(a, b, c, d, n, ...) MPI_Igatherv(a, b, c, d, counts, __VA_ARGS__)
#define MPI_Scatterv(a, n, ...) MPI_Scatterv(a, counts, __VA_ARGS__)
#define MPI_Iscatterv(a, n, ...) MPI_Iscatterv(a, counts, __VA_ARGS__)
#define MPI_Comm_idup(comm, made, request) (*(request) = MPI_REQUEST_NULL, MPI_Comm_dup(comm, made))
END

# All of this leaves records, though none says what MPI_Irecv gets. Each message has a size of its own.
cat >halo.c <<'END'
#include "common.h"
static char out[1 << 17], in[2][1 << 17];
int main(void)
{
    MPI_Request requests[4];
    MPI_Comm half;
    start();
    MPI_Comm_split(WORLD, rank % 2, -rank, &half);
    int above = rank ? left : MPI_PROC_NULL, below = right ? right : MPI_PROC_NULL;
    for (int step = 0; step < 3; step++) {
        MPI_Irecv(in[0], sizeof in[0], MPI_CHAR, left, 0, WORLD, requests);
        MPI_Send(out, 100000 + 10 * step + rank, MPI_CHAR, right, 0, WORLD);
        MPI_Wait(requests, MPI_STATUS_IGNORE);
        MPI_Irecv(in[0], sizeof in[0], MPI_CHAR, right, 0, WORLD, requests);
        MPI_Send(out, 200 + 10 * step + rank, MPI_CHAR, left, 0, WORLD);
        MPI_Wait(requests, MPI_STATUS_IGNORE);
        MPI_Allreduce(out, in[0], 3, MPI_DOUBLE, MPI_SUM, half);
    }
    MPI_Irecv(in[0], 64, MPI_CHAR, above, 1, WORLD, &requests[0]);
    MPI_Irecv(in[1], 64, MPI_CHAR, below, 1, WORLD, &requests[1]);
    MPI_Isend(out, 8, MPI_CHAR, above, 1, WORLD, &requests[2]);
    MPI_Isend(out, 9, MPI_CHAR, below, 1, WORLD, &requests[3]);
    MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
    return MPI_Finalize();
}
END

# eztrace_of PROGRAM RANKS: records ./PROGRAM_trace, in which `check` must find nothing.
eztrace_of() {
    run 0 "${mpiexec[@]}" -n "$2" env LD_PRELOAD="$yielder" eztrace -t mpich "./$1"
    check 0 "$1_trace"
    expect ".verdict == \"clean\" and .findings == [] and .ranks == $2 and (.lacks | test(\"payload hashes\"))"
}

c_compiler -w -I"$tests/programs" halo.c -o halo
eztrace_of halo 4
run 0 mpitrace info --json halo_trace/eztrace_log.otf2
expect '.tool == "EZTrace" and .program == "halo" and .functions.MPI_Send == 24 and .not_replayable == []'
expect '.lacks | test("which message each MPI_Irecv took")'
run 0 mpitrace info halo_trace
expect_text '^lacks +payload hashes, datatypes'
run 0 mpitrace check halo_trace
expect_text '^this trace from EZTrace lacks payload hashes'
run 0 mpitrace dump halo_trace --ranks 1 --function MPI_Wait
[[ $(grep -Eo '[0-9]+ B from [0-9]' out | paste -sd,) == \
    "100000 B from 0,202 B from 2,100010 B from 0,212 B from 2,100020 B from 0,222 B from 2" ]] ||
    fail "the receives were given other messages than they took"

run 0 mpireplay halo_trace --mpi "$launcher"
expect_text '^clean: 4 ranks'
expect_text 'as bytes; this trace from EZTrace lacks payload hashes'
replay 0 halo_trace debian-mpich -n 3
expect '.verdict == "clean" and .ranks == 3 and .recorded == "clean" and .checked_bytes > 0 and .lacks != null'
replay 0 halo_trace debian-mpich --ranks 1-2
expect '.verdict == "clean" and .ranks == 2 and .checked_bytes > 300000'

# PROGRAM RANKS CALL: it makes that call, of which EZTrace keeps only the name.
while read -r program ranks call; do
    compile "programs/$program.c" -include gentle.h
    eztrace_of "$program" "$ranks"
    replay 125 "${program}_trace" debian-mpich
    expect ".verdict == \"clean\" and .findings == [] and .checked_bytes > 0 and any(.skipped[]; .call == \"$call\")"
    expect_text "skipped, as not replayable: .*$call" err
done <<'END'
plain 3 MPI_Scan
point-to-point 3 MPI_Sendrecv
collectives 3 MPI_Ibcast
communicators 5 MPI_Sendrecv
END

truncate -s 100 halo_trace/eztrace_log/0.evt
run 2 mpireplay halo_trace
expect_one_line '0.evt is damaged'
