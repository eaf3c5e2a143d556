# Each kind of call is recorded on one library, and replays clean on both. Arguments: the library, the program.
source "$(dirname "$0")/harness.sh"
use "$1"
compile "programs/$2.c"
record trace 5 "./$2" 20
expect_valid_otf2 trace
check 0 trace
expect '.verdict == "clean" and .findings == [] and .ranks == 5'
expect_clean_everywhere trace

# Whatever the program calls must be in the trace.
run 0 mpitrace info --json trace
for function in $(nm -u "$2" | grep -Eo 'MPI_[A-Z][a-z_0-9]+$' | grep -vx MPI_Abort); do
    expect ".functions.$function > 0"
done

# Without address randomisation, the recorded addresses are taken and the buffers must move.
if setarch -R true; then
    record fixed 5 setarch -R "./$2" 20
    run 0 setarch -R mpireplay fixed --mpi "$launcher" --json
    expect '.verdict == "clean" and .checked_bytes > 0'
fi
