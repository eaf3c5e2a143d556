# MPIRECORD_PAYLOAD=full: the bytes are kept whatever becomes of the job, and a replay sends and judges them.
source "$(dirname "$0")/harness.sh"
use debian-mpich
compile programs/payloads.c -rdynamic -pthread
compile programs/collectives.c
fixture spoil-values
export MPIRECORD_PAYLOAD=full

size_of() {
    cat "$1"/payloads/* | wc -c
}

# A line for all that is sent: the rank, the tag if any, and the hash.
sent_in() {
    otf2-print "$1/trace.otf2" | awk '
        /^[A-Z]/ { sends = $1 ~ /^(MPI_I?SEND|MPI_COLLECTIVE_BEGIN|NON_BLOCKING_COLLECTIVE_REQUEST)$/; rank = $2 % 2^32
                   tag = match($0, /Tag: [0-9]+/) ? substr($0, RSTART + 5, RLENGTH - 5) : "-" }
        sends && match($0, /"payload_hash" <0>; UINT64; [0-9]+/) { print rank, tag, substr($0, RSTART + 28, RLENGTH - 28) }' | sort
}

# replay_same TRACE MPI [TAGS]: the replay is clean, and sends the recorded bytes but for the messages with those tags.
replay_same() {
    rm -rf again
    replay 0 "$1" "$2" -o again
    expect '.verdict == "clean" and .checked_bytes > 0'
    sent_in "$1" >recorded
    sent_in again >replayed
    [[ -s recorded && $(comm -23 recorded replayed | cut -d' ' -f2 | sort -u | xargs) == "${3:-}" ]] ||
        fail "other bytes were sent: $(diff recorded replayed | head)"
}

# Each rank sends and receives 16 MiB, of which 256 KiB can be neither shared nor compressed.
record repeats 2 ./payloads repeats
[[ $(cd repeats/payloads && echo *) == '0.payloads 1.payloads' ]] || fail "stray files: $(ls repeats/payloads)"
(($(size_of repeats) > 2 * 256 * 1024 && $(size_of repeats) < 2 * 300 * 1024)) || fail "$(size_of repeats) bytes are kept"
MPIRECORD_KEEP=failed run 0 "${mpiexec[@]}" -n 2 env MPIRECORD_DIR=dropped LD_PRELOAD="$recorder:$yielder" ./payloads repeats
[[ ! -e dropped ]] || fail "a run that ended well was kept"

# The job, and the rest of its trace, outlast the room for payloads.
if [[ $TEST_ISOLATED == yes ]]; then
    mkdir small
    mount -t tmpfs -o size=8m tmpfs small
    record small/trace 2 ./payloads repeats
    mv small/trace full
    umount small
    expect_text 'keeps only the hashes of payloads from here on: the disk is nearly full' job
    replay 0 full "$mpi"
    expect '.verdict == "clean" and .checked_bytes == 128 * 256 * 1024'
fi

# What a call sends is kept although it never returns.
both_are_sending() {
    [[ $(mpitrace dump killed --function Ssend 2>/dev/null | grep -c MPI_Ssend) == 2 ]]
}
start_job killed 2 ./payloads stuck
await 60 both_are_sending
kill_job
expect_text 'last words of rank 1' killed/payloads/1.raw-payloads
replay 1 killed "$mpi" --timeout 0.3 -o hung
expect '.verdict == "hang"'
[[ -e killed/payloads/1.payloads && ! -e killed/payloads/1.raw-payloads ]] || fail "sealing left the payloads raw"
[[ $(sent_in killed | wc -l) == 2 && $(sent_in killed) == "$(sent_in hung)" ]] || fail "other bytes were sent"

# Faults that need a particular value. The recording has the wrong results too.
faulty=(--env "LD_PRELOAD=$PWD/spoil-values.so")
preload=$PWD/spoil-values.so record zero 2 ./payloads negative-zero
replay 1 zero "$mpi" "${faulty[@]}"
expect '.verdict == "wrong-answer" and .call == "MPI_Recv" and .reproduced and has_kind("corrupt-message")'
replay 1 zero "$mpi" "${faulty[@]}" -n 4
expect 'finding("corrupt-message").ranks == [1, 3]'
preload=$PWD/spoil-values.so record nan 2 ./payloads sum-of-nan
replay 1 nan "$mpi" "${faulty[@]}"
expect '.verdict == "wrong-answer" and .call == "MPI_Allreduce" and has_kind("wrong-reduction")'
expect_text 'is 0, not nan'
run 0 mpitrace reduce nan --mpi "$launcher" "${faulty[@]}" -o small-nan
replay 1 small-nan "$mpi" "${faulty[@]}"
MPIRECORD_PAYLOAD=hash preload=$PWD/spoil-values.so record hashed 2 ./payloads sum-of-nan
[[ ! -e hashed/payloads ]] || fail "bytes were kept unasked"
replay 0 hashed "$mpi" "${faulty[@]}"

# With one rank's bytes lost, generated values are reduced along with the other's.
truncate -s -1 nan/payloads/1.payloads
replay_same nan "$mpi" -

record awkward 3 ./payloads awkward
replay_same awkward debian-openmpi '2 3'
replay_same awkward debian-mpich '2 3'
# The replay's own trace has the bytes in turn.
mv again awkward-again
replay_same awkward-again "$mpi"
replay 0 awkward "$mpi" --ranks 1-2

record threads 2 ./payloads threads
replay_same threads "$mpi"

record collectives.trace 3 ./collectives 20
replay_same collectives.trace debian-openmpi
replay_same collectives.trace debian-mpich
