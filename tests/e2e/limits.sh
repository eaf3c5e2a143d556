# Past each limit of docs/limits.md a small trace is refused in one line, within 10 s and 1 GiB. Just inside, it is read.
source "$(dirname "$0")/harness.sh"
# shellcheck source=tests/e2e/crafting.sh
source "$tests/e2e/crafting.sh"
use debian-mpich
limit=10
capped=(prlimit --as=$((1 << 30)))

# refused STATUS MESSAGE [OPTION...]: by a replay of ./trace
refused() {
    run "$1" "${capped[@]}" mpireplay trace --mpi "$launcher" "${@:3}"
    expect_one_line "$2"
}

is_read() {
    run 0 "${capped[@]}" mpitrace check trace
}

craft 1 </dev/null
refused 2 '4194304' -n 4194305
refused 2 'is no layout' --layout 2049x2048
refused 125 '4097 ranks are too many for one machine' -n 4097

# The definitions vouch for a billion calls, and so for a table of as many requests.
handle() {
    craft 1 <<<"0 MPI_Wtime repeats=1000000000"$'\n'"0 MPI_Ibarrier $world newrequest=$1"$'\n'"0 MPI_Wait request=$1"
}
handle 1000000
is_read
handle 1000000000
refused 2 'has a handle that so few calls cannot have made'

craft 1 <<<"0 MPI_Psend_init partitions=$(((1 << 22) + 1)) datatype=MPI_INT $world newrequest=128"
refused 2 'has too many partitions'

nest() {
    echo '0 MPI_Type_contiguous count=1 oldtype=MPI_INT newtype=128 extent=4'
    for ((type = 129; type < 128 + $1; type++)); do
        echo "0 MPI_Type_contiguous count=1 oldtype=$((type - 1)) newtype=$type extent=4"
    done
}
nest 256 | craft 1
is_read
nest 257 | craft 1
refused 2 'nests datatypes too deep'

# Each pair of types holds both of the pair before.
doubling() {
    nest 2
    for ((type = 130; type < 130 + 2 * $1; type++)); do
        echo "0 MPI_Type_create_struct count=2 blocklengths=0,0 byte_displacements=0,0 newtype=$type" \
            "types=$((type / 2 * 2 - 2)),$((type / 2 * 2 - 1))"
    done
}
doubling 16 | craft 1
is_read
doubling 60 | craft 1
refused 2 'datatypes that take too much memory'

# send TYPE COUNT [FIELD...]: to itself
send() {
    echo "0 MPI_Isend buf=0x10000000 datatype=$1 count=$2 $world newrequest=128 ${*:3}"
    echo "0 MPI_Recv buf=0x1000 datatype=MPI_BYTE $world"
    echo '0 MPI_Wait request=128'
}

# vector COUNT STRIDE OLD NEW EXTENT
vector() {
    echo "0 MPI_Type_create_hvector count=$1 blocklength=1 byte_stride=$2 oldtype=$3 newtype=$4 extent=$5"
    echo "0 MPI_Type_commit datatype=$4"
}
{ vector $((1 << 30)) $((1 << 40)) MPI_BYTE 128 1 && send 128 1; } | craft 1
refused 125 'MPI_Isend'
{ vector $((1 << 30)) $((1 << 20)) MPI_BYTE 128 1 && send 128 1; } | craft 1
refused 125 'in too many pieces, too far apart'

# 2^51 runs, which whoever asks where they are must not walk to the end.
{ vector 2 2 MPI_BYTE 128 4 && vector $((1 << 30)) 4 128 129 $((1 << 32)) && send 129 $((1 << 20)) unreadable=$((1 << 51)); } | craft 1
refused 125 'in too many pieces, too far apart'

# 2^57 bytes from one place, which would take years to fill.
{ vector $((1 << 30)) 0 MPI_DOUBLE 128 0 && send 128 $((1 << 24)); } | craft 1
run 125 mpireplay trace --mpi "$launcher"
expect_text "MPI_Isend on rank 0 needs .* more than this machine's memory" err

craft 1 <<EOF
0 MPI_File_open $world name=data amode=$((1 << 7)) newfile=128 existed=1 size_before=$((1 << 43))
$(for i in {0..511}; do echo "0 MPI_File_read_at_c file=128 file_offset=$((i << 34)) buf=0x10000000 count=$((1 << 34)) datatype=MPI_BYTE"; done)
0 MPI_File_close file=128
EOF
mount -t tmpfs -o size=64m tmpfs tmp 2>/dev/null || skip "the last part needs a small disk"
refused 125 'cannot make up a file of 8 TiB'
umount tmp
