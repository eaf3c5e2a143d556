# --timing, --seed, --repeat and --keep-going.
source "$(dirname "$0")/harness.sh"
use debian-mpich
ulimit -c 0
compile programs/placed.c
record trace 2 ./placed thinks

# The nanoseconds before each of rank 0's calls in a trace.
pauses() {
    otf2-print -L 0 "$1/trace.otf2" | awk '$1 == "ENTER" && left { print $3 - left } $1 == "LEAVE" { left = $3 }'
}

# A pause can only be longer than was asked for. This one is longer than the timeout, and is no hang.
replay 0 trace "$mpi" --timing recorded --timeout 0.5 -o slow
(($(pauses slow | sort -n | tail -1) >= 1200000000)) || fail "the application's pause is missing"
replay 0 trace "$mpi" --seed 7 -o jittery
expect '.timing == "jitter" and .seed == 7'
(($(pauses jittery | sort -n | tail -1) >= 1000000)) || fail "there is no jitter"

fixture crash-sometimes
faulty=(--env LD_PRELOAD="$PWD/crash-sometimes.so" --env RUN_COUNTER="$PWD/runs")
replay 1 trace "$mpi" "${faulty[@]}" --repeat 7 --seed 10
expect '.verdict == "crash" and .runs == 3 and .failed_runs == 1 and .seed == 12'
run 1 mpireplay trace --mpi "$launcher" "${faulty[@]}" --repeat 7 --keep-going -o first
expect_text '^failed in 2 runs of 7$'
expect_text '^crash: rank 0 got SIGSEGV in MPI_Bcast'
check 1 first
expect '.verdict == "crash"'
