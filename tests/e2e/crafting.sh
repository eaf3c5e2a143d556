# For tests that write traces by hand. Sourced after the harness.
# shellcheck shell=bash disable=SC2034,SC2154
world=comm=MPI_COMM_WORLD

# craft RANKS <LINES: makes ./trace of a job that makes these calls, and ends well.
craft() {
    rm -rf trace
    printf '%s\n' "ranks $1" 'property * ending=finalized' '* MPI_Init' "$(cat)" '* MPI_Finalize' |
        "$build/tests/craft-trace" trace
}
