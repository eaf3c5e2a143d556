# Whole traces of every kind of call export as programs that compile cleanly and pass, and their checks find faults.
# Arguments: programs, or the first and the last seed of generated ones.
source "$(dirname "$0")/harness.sh"
# shellcheck source=tests/e2e/exported.sh
source "$tests/e2e/exported.sh"
# shellcheck source=tests/e2e/generated.sh
source "$tests/e2e/generated.sh"

export_trace() {
    run 0 mpitrace export trace -o repro.c
}

programs() {
    use debian-mpich
    for program in communicators datatypes plain; do
        compile "programs/$program.c"
        record trace 5 "./$program" 3
        export_trace
        expect_exported clean debian-openmpi
        use debian-mpich
    done
    fixture misbehave
    for fault in message status bcast alltoall allreduce; do
        MISBEHAVE=$fault preload=$PWD/misbehave.so expect_exported wrong-answer debian-mpich
    done

    compile programs/buried.c
    record trace 4 ./buried 96
    export_trace
    (($(wc -l <repro.c) < 200)) || fail "its loops are not rolled"
    expect_exported clean mpich-5.0.2

    # Text from a trace stays text.
    use debian-mpich
    cat >names.c <<'PROGRAM'
#include <mpi.h>
int main(void)
{
    MPI_Init(0, 0);
    MPI_Comm_set_name(MPI_COMM_WORLD, "\"); exit(7); /* ?\?/ \\\n%s\1");
    return MPI_Finalize();
}
PROGRAM
    c_compiler names.c -o names
    record trace 1 ./names
    run 0 mpitrace export trace -o 'a*.c'
    mv 'a*.c' repro.c
    expect_exported clean debian-mpich
    run 2 mpitrace export trace -o repro.txt
    expect_one_line 'must end in .c'
}

# A library's own bug may show, but a fault of the program's would show on both.
seeds() {
    exported=0
    for ((seed = $1; seed <= $2; seed++)); do
        use mpich-5.0.2
        generate "$seed" "${@:3}"
        start_job trace "$ranks" ./generated
        finish_job 15 || continue
        mpitrace export trace -o repro.c 2>err || { expect_text 'cannot write this trace as C: it has' err && cat err && continue; }
        exported=$((exported + 1))
        echo "seed $seed"
        start_exported mpich-5.0.2
        await_exported 10
        [[ $outcome == clean ]] || expect_exported clean openmpi-5.0.11
    done
    ((exported > 0)) || fail "none was exported"
}

if [[ $1 == programs ]]; then programs; else seeds "$@"; fi
