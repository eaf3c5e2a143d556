# Windows and files: a replay notices a library that gets them wrong and leaves the application's files alone, and
# `check` names the application's mistakes. Argument: the library.
source "$(dirname "$0")/harness.sh"
use "$1"
compile programs/spaces.c
fixture misbehave

seq 100 | tee old >input
record files 2 ./spaces files
record window 2 ./spaces window
seq 100 | tee old missing >output
rm input
for trace in files window; do
    expect_valid_otf2 $trace
    check 0 $trace
    expect_clean_everywhere $trace
done
replay 0 files "$mpi" --scratch 'else where' --repeat 2
expect '.runs == 2'
[[ -d 'else where' && -z $(ls -A 'else where') ]] || fail "the scratch folder was not used, or not cleared"
[[ $(cat old missing output | wc -l) == 300 && ! -e input ]] || fail "the replay touched a recorded path"
run 125 mpireplay files --mpi "$launcher" --scratch old/below
expect_one_line 'cannot use old/below as a scratch folder'

record trace 2 ./spaces restored-view
check 0 trace
replay 125 trace "$mpi"
expect_one_line 'MPI_File_set_view, uses a handle whose making is not recorded'

while read -r trace fault call; do
    replay 1 "$trace" "$mpi" --env LD_PRELOAD="$PWD/misbehave.so" --env MISBEHAVE="$fault" --repeat 3
    expect ".verdict == \"wrong-answer\" and .blame == \"library\" and .call == \"$call\" and .runs == 1"
done <<TABLE
window put MPI_Win_fence
window get MPI_Get
window accumulate MPI_Win_free
window fetch MPI_Fetch_and_op
files read MPI_File_read_at
files write MPI_File_close
TABLE

for mistake in outside-window outside-epoch; do
    record_ending trace 2 ./spaces $mistake
    check 1 trace
    expect "finding(\"$mistake\") | .blame == \"application\" and .site == \"$(site programs/spaces.c $mistake)\""
    expect '.blame != "library"'
done

for mistake in crossed-locks never-started lone-fence; do
    record_hang trace 2 ./spaces $mistake
    check 1 trace
    expect '.verdict == "hang" and .blame == "application" and has_kind("deadlock")'
    replay 1 trace "$mpi" --timeout 1
    expect '.verdict == "hang" and .blame == "application" and .reproduced'
done
