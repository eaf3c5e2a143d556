# For tests that run exported programs. Sourced after the harness.
# shellcheck shell=bash disable=SC2034,SC2154

# start_exported MPI: builds ./repro.c with no warning, and starts it as its first comment says.
start_exported() {
    local settings ranks
    use "$1"
    c_compiler -O2 -Wall -Werror repro.c -o repro 2>err || fail "the program does not compile cleanly for $1"
    mapfile -t settings < <(sed -n '1,/\*\//p' repro.c | grep -Eo '[A-Za-z_0-9]+=[^ .]+$')
    ranks=$(sed -n 's/^ \* Command: .* -n \([0-9]*\) .*/\1/p' repro.c)
    # A fixture takes the place of PMPI_ entry points, which a program reaches only through the recorder.
    recorder=${preload:+$recorder} start_job nothing "$ranks" env "${settings[@]}" OMPI_MCA_mpi_yield_when_idle=1 ./repro
}

# await_exported SECONDS: sets $outcome to clean, wrong-answer, crash or hang.
await_exported() {
    local deadline=$((SECONDS + $1))
    until has_ended "$job" || ((SECONDS >= deadline)); do sleep 0.02; done
    if ! has_ended "$job"; then
        kill_job
        outcome=hang
    elif wait "$job"; then
        outcome=clean
    elif grep -q '^WRONG' job; then
        outcome=wrong-answer
    else
        outcome=crash
    fi
}

# expect_exported VERDICT MPI
expect_exported() {
    start_exported "$2"
    await_exported "$([[ $1 == hang ]] && echo 4 || echo 120)"
    cp repro.c out
    [[ $outcome == "$1" ]] || fail "the exported program's outcome on $2 is $outcome, not $1"
}
