# Five failures that users have reported, stood up from tests/reports. In 2, 3 and 4 the faulty library is not
# to be had, so a fixture puts the fault below MPI's API. Argument: the report.
source "$(dirname "$0")/harness.sh"
use debian-openmpi
ulimit -c 0

short-buffer() {
    compile reports/short-buffer.c
    record_ending trace 8 ./short-buffer
    wanted='.verdict == "crash" and .call == "MPI_Reduce_scatter" and .blame == "application" and .rank % 2 == 1 and
        (finding("short-buffer") | .claimed == 131072 and .accessible == 65536) and all(.stack[]; .place | test("librecord|xxhash") | not)'
    check 1 trace
    expect "$wanted"
    replay 1 trace "$mpi"
    expect "$wanted and .reproduced"
    for shape in --ranks=1,3,5,7 -n4 -n16; do
        replay 1 trace "$mpi" "$shape"
        expect '.verdict == "crash" and .call == "MPI_Reduce_scatter" and .blame == "application" and has_kind("short-buffer") and .reproduced'
    done
}

# Sets $stalled to the node counts on which a sweep saw the recorded hang, without the cure.
sweep_nodes() {
    local arguments=() nodes
    for nodes in $1; do
        arguments+=(--layout "${nodes}x$((60 / nodes))")
    done
    limit=850 LD_PRELOAD=$PWD/stall-network.so run 1 mpitrace sweep trace --mpi "$launcher" --json --timeout 1 "${arguments[@]}" "${@:2}"
    expect 'all(.runs[]; .verdict == "clean" or (.verdict == "hang" and .reproduced and .env == {}))'
    stalled=$(jq -r '.runs[] | select(.verdict == "hang").layout' out | cut -dx -f1 | xargs)
}

record_layout_hang() {
    # shellcheck source=tests/e2e/cluster.sh
    source "$tests/e2e/cluster.sh"
    spread 20
    compile reports/layout-hang.f90
    fixture stall-network
    preload=$PWD/stall-network.so record_hang trace 60 ./layout-hang
}

layout-hang() {
    record_layout_hang
    wanted=".verdict == \"hang\" and .blame != \"application\" and .rank == 39 and .nodes == 3 and finding(\"stall\").ranks == [39, 40] and
        (finding(\"buffer-overlap\") | .site == \"$(site reports/layout-hang.f90 overlapping)\" and .other.site == \"$(site reports/layout-hang.f90 pending)\")"
    check 1 trace
    expect "$wanted and any(.stack[]; .function == \"combine_pair_\")"
    sweep_nodes '1 2 3 4 5 6 10 12' --ranks 39-44
    [[ $stalled == '3 6 10 12' ]] || fail "it stalls on $stalled nodes"
    sweep_nodes 3 --env STALL_CURED=1
    expect '.deciding == ["STALL_CURED"] and .runs[0].ranks == 60 and .runs[0].rank == 39'
}

layout-hang-table() {
    record_layout_hang
    sweep_nodes '1 2 3 4 5 6 10 12' --env STALL_CURED=1
    [[ $stalled == '3 6 10 12' ]] || fail "it stalls on $stalled nodes"
    expect '.deciding == ["layout", "STALL_CURED"] and (.runs | length == 16 and all(.[]; .ranks == 60))'
}

rank-count-crash() {
    compile reports/rank-count-crash.f90
    fixture crash-allreduce
    preload=$PWD/crash-allreduce.so record few 4 ./rank-count-crash
    preload=$PWD/crash-allreduce.so record_ending trace 12 ./rank-count-crash
    wanted=".verdict == \"crash\" and .call == \"MPI_Allreduce\" and .site == \"$(site reports/rank-count-crash.f90 'the sum')\" and
        (.stack[0].function | startswith(\"ompi_coll_base_allreduce_intra\"))"
    check 1 trace
    expect "$wanted and .blame == \"unknown\""
    faulty=(--env LD_PRELOAD="$PWD/crash-allreduce.so")
    replay 1 trace "$mpi" "${faulty[@]}"
    expect "$wanted and .blame == \"library\" and .reproduced"
    replay 0 trace "$mpi" "${faulty[@]}" --env CRASH_CURED=1
    replay 0 trace debian-mpich
    LD_PRELOAD=$PWD/crash-allreduce.so run 1 mpitrace sweep trace --mpi "$launcher" -n 4 -n 12 -n 24
    expect_text '^  2  12 +crash in MPI_Allreduce'
    expect_text '^The number of ranks decides: it fails on 12 ranks, and is clean on 4 or 24 ranks\.$'

    # shellcheck source=tests/e2e/exported.sh
    source "$tests/e2e/exported.sh"
    run 0 mpitrace reduce trace --mpi "$launcher" "${faulty[@]}" -o small --json
    expect '.ranks == 12 and .calls <= 3 * 12'
    run 0 mpitrace export small -o repro.c
    expect_text 'MPI_Allreduce\(buffer1, buffer2, 12, MPI_DOUBLE_PRECISION, MPI_SUM, MPI_COMM_WORLD\)' repro.c
    preload=$PWD/crash-allreduce.so expect_exported crash "$mpi"
    expect_exported clean "$mpi"
}

wrong-answer() {
    fixture flip-bit
    sed -e '11s/^2 /4 /' -e '12s/^2 /1 /' /usr/share/doc/hpcc/examples/_hpccinf.txt >hpccinf.txt # a 4x1 grid
    preload=$PWD/flip-bit.so record_ending trace 4 hpcc
    check 1 trace
    expect '.verdict == "wrong-answer" and .blame == "library" and .rank == 1 and (.summary | test("changed in transit"))'
    expect '.findings | length == 1 and .[0].kind == "corrupt-message" and .[0].count == 1'
    number=$(jq .call_number out)
    record good 4 hpcc
    run 1 mpitrace diff --json good trace
    expect ".counts.data > 1000 and (.first | .kind == \"wrong-answer\" and .run == \"B\" and .rank == 1 and .call_number == $number)"
    LD_PRELOAD=$PWD/flip-bit.so replay 1 trace "$mpi"
    expect ".verdict == \"wrong-answer\" and .reproduced and .rank == 1 and .call_number == $number and .findings[0].offset == 4321"
    replay 0 trace "$mpi"
    expect '.verdict == "clean" and .recorded == "wrong-answer" and .reproduced == false'
}

# mix HELPERS_MPI PROGRAMS_MPI
mix() {
    use "$1"
    compile reports/two-libraries.c -DHELPER -shared -fPIC -o libhelper.so
    use "$2"
    compile reports/two-libraries.c -L. -lhelper -Wl,-rpath,\$ORIGIN
}

two-libraries() {
    mix debian-openmpi debian-mpich
    run 1 mpitrace doctor ./two-libraries
    expect_text '^mixed-mpi'
    [[ $(grep -A1 -E '^  libmpich.so.12 .*MPICH' out | tail -1) == *'pulled in by ./two-libraries' ]] || fail "who pulls MPICH in?"
    [[ $(grep -A1 -E '^  libmpi.so.40 .*Open MPI' out | tail -1) == *'./two-libraries -> libhelper.so' ]] || fail "who pulls Open MPI in?"
    run 1 mpitrace doctor --json libhelper.so /usr/lib/*/libscalapack-mpich.so.*.*.*
    expect 'finding("mixed-mpi").libraries | map(.name) | sort == ["libmpi.so.40", "libmpich.so.12"]'
    run 0 mpitrace doctor --json hpcc
    expect '.findings == [] and (.libraries | length == 1)'
    mpicc.openmpi -c -DHELPER "$tests/reports/two-libraries.c" -o helper.o && ar rcs libstatic.a helper.o
    run 1 mpitrace doctor libstatic.a /usr/lib/*/libmpich.so.12
    expect_text 'libstatic.a was compiled for Open MPI'

    record_ending trace 2 ./two-libraries
    expect_text 'mpirecord: mixed-mpi' job
    check 1 trace
    expect '.verdict == "crash" and .call == "MPI_Comm_size" and .blame == "application" and has_kind("mixed-mpi")'
}

two-builds() {
    for programs in debian-mpich mpich-3.2.1; do # the second has the same file name as the helper's
        mix mpich-5.0.2 $programs
        run 1 mpitrace doctor --json ./two-libraries
        expect 'finding("mixed-mpi").libraries | length == 2 and (.[1] | (.path | test("mpich-5.0.2")) and .needed_by == ["./two-libraries -> libhelper.so"])'
    done
}

"$1"
