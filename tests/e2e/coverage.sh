# Every C function that a library exports is replayed, or is listed with the reason why it is not; and the recorder
# has an entry point for just those that are said to be recorded. No MPI job is run.
source "$(dirname "$0")/harness.sh"
use "$1"
export LC_ALL=C

# exported PREFIX LIBRARY. Names without a small letter are Fortran's, or those of predefined callbacks.
exported() {
    nm -D --defined-only "$2" | sed -nE "s/@.*//; s/^[0-9a-f]+ [TWi] $1(MPI_.*[a-z].*)/\1/p" | sort -u
}

# expect_none PROBLEM NAMES
expect_none() {
    [[ -z $2 ]] || fail "$1: ${2//$'\n'/ }"
}

"$tests/coverage/rows" | sort >rows
cut -f1 rows >known
awk '$2 != "unseen" { print $1 }' rows >recorded
expect_none "listed twice" "$(uniq -d known)"
for prefix in "" P; do
    exported "$prefix" "$recorder" >wrapped
    expect_none "librecord.so has no ${prefix}MPI_ entry point for" "$(comm -23 recorded wrapped)"
    expect_none "librecord.so has a ${prefix}MPI_ entry point for what is not said to be recorded" \
        "$(comm -13 recorded wrapped)"
done

case $mpi in
debian-mpich) libraries=("$(pkg-config --variable=libdir mpich)/libmpich.so") ;;
debian-openmpi) libraries=("$(pkg-config --variable=libdir ompi-c)/libmpi.so") ;;
*)
    libraries=("${launcher%/bin/*}/lib/libmpi.so")
    [[ ! -e ${libraries[0]%.so}_abi.so ]] || libraries+=("${libraries[0]%.so}_abi.so")
    ;;
esac
for library in "${libraries[@]}"; do
    exported "" "$library" >functions
    expect_text '^MPI_Send$' functions
    expect_none "${library##*/} exports functions that need a row, or a reason in format/calls/rows/named.def" \
        "$(comm -23 functions known)"
    echo "${library##*/}: $(wc -l <functions) exported$(join functions rows | cut -d' ' -f2 | sort | uniq -c |
        awk '{ printf ", %d %s", $1, $2 }')"
done
