# Each check of the engine's and of the recorded hashes bites, with a fault injected below the recorder.
# Argument: the library.
source "$(dirname "$0")/harness.sh"
use "$1"
compile programs/plain.c
fixture misbehave
record healthy 3 ./plain
faulty=(--env LD_PRELOAD="$PWD/misbehave.so")

while read -r fault kind call offset in_recording; do
    replay 1 healthy "$mpi" "${faulty[@]}" --env MISBEHAVE="$fault"
    expect ".verdict == \"wrong-answer\" and .blame == \"library\" and .rank == 1 and .call == \"$call\" and .reproduced == null"
    expect ".findings | length == 1 and .[0].kind == \"$kind\" and .[0].offset == $offset and .[0].count == 1"
    [[ $in_recording != - ]] || continue
    preload=$PWD/misbehave.so record faulty 3 env MISBEHAVE="$fault" ./plain
    check 1 faulty
    expect ".verdict == \"wrong-answer\" and .blame == \"library\" and .call == \"$call\" and has_kind(\"$kind\")"
    [[ $in_recording == somewhere ]] || expect '.rank == 1'
done <<TABLE
message corrupt-message MPI_Recv 5 exactly
gap stray-write MPI_Recv null -
overrun stray-write MPI_Recv null -
status wrong-status MPI_Recv null -
input stray-write MPI_Ssend 5 -
bcast corrupt-message MPI_Bcast 5 exactly
to-root corrupt-message MPI_Gather 5 exactly
scatter corrupt-message MPI_Scatter 5 somewhere
allgather corrupt-message MPI_Allgather 5 exactly
alltoall corrupt-message MPI_Alltoall 5 somewhere
allreduce wrong-reduction MPI_Allreduce 0 exactly
scan wrong-reduction MPI_Scan 5 -
extent wrong-result MPI_Type_create_resized null -
TABLE

replay 1 healthy "$mpi" "${faulty[@]}" --env MISBEHAVE=shift
expect '.summary == "MPI_Cart_shift gave rank_source=2, not rank_source=0"'

# A crash below the recorder is in the call, whichever module it is in.
preload=$PWD/misbehave.so record_ending crashed 3 env MISBEHAVE=crash ./plain
check 1 crashed
expect '.verdict == "crash" and .call == "MPI_Barrier" and .rank == 1 and .blame == "unknown"'

# The replay carries on past a wrong answer, which stays the verdict, and reaches a later crash.
replay 1 healthy "$mpi" "${faulty[@]}" --env MISBEHAVE=message,crash
expect ".verdict == \"wrong-answer\" and .site == \"$(site programs/plain.c 'the receive')\""
expect ".other_failures[0] | .verdict == \"crash\" and .blame == \"library\" and .site == \"$(site programs/plain.c 'the barrier')\""

# A poll that never succeeds is a hang, in the recording and in the replay.
preload=$PWD/misbehave.so record_hang polling 3 env MISBEHAVE=never ./plain
check 1 polling
expect '.verdict == "hang" and .call == "MPI_Test" and .rank == 1 and .blame == "library" and has_kind("stall")'
replay 1 polling "$mpi" "${faulty[@]}" --env MISBEHAVE=never --timeout 1
expect '.verdict == "hang" and .call == "MPI_Test" and .rank == 1 and .reproduced and has_kind("stall")'
replay 0 polling "$mpi"
expect '.verdict == "clean" and .recorded == "hang" and .reproduced == false'
