# Real programs, cut at seeded random points, check and replay clean. Arguments: lammps or one of ScaLAPACK's testers,
# and how many cuts. The first is where a cap leaves the trace.
source "$(dirname "$0")/harness.sh"
use debian-openmpi
if [[ $1 == lammps ]]; then
    sed 's/^run.*/run 7000/; s/0 10 0 10 0 10/0 6 0 6 0 6/' /usr/share/lammps/examples/melt/in.melt >in.melt
    command=(lmp -in in.melt -log none)
else
    cp /usr/share/scalapack/*.dat .
    command=(/usr/lib/*/scalapack/openmpi-tests/"$1")
fi

# BLACS really does send from the buffer of a pending receive.
expect_clean_end() {
    echo "cut: $*" >job
    mpitrace check --json "$@" >out 2>err || true
    expect '.verdict == "clean" and .calls_before > 0 and all(.findings[]; .kind == "buffer-overlap")'
    [[ ${command[0]} != lmp ]] || expect '.findings == []'
    replay 0 "$1" "${targets[RANDOM % 2]}" "${@:2}"
    expect '.verdict == "clean" and .skipped == []'
}

RANDOM=1 targets=(debian-mpich debian-openmpi)
record capped 4 env MPIRECORD_MAX_SIZE=1M "${command[@]}"
expect_clean_end capped
record trace 4 "${command[@]}"
for ((cut = 1; cut < $2; cut++)); do
    expect_clean_end trace --last $((1 + (RANDOM * 32768 + RANDOM) % (cut % 2 ? 60000 : 3000)))
done
