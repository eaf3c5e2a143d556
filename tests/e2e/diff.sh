# `diff` ignores what may differ between two runs, and names the first thing that may not. Argument: the part.
source "$(dirname "$0")/harness.sh"
ulimit -c 0

differs() {
    run 1 mpitrace diff --json "$1" "$2"
    expect ".same == false and (.first.what | length > 0) and (.first | $3)"
}

same() {
    run 0 mpitrace diff --json "$1" "$2"
    expect ".same and .first == null and .compared > 0 and ${3:-true}"
}

libraries() {
    for library in debian-openmpi debian-mpich; do
        use $library
        compile programs/diff-runs.c -pthread
        compile programs/farm.c
        record "steady-$mpi" 3 ./diff-runs steady
        record "farm-$mpi" 3 ./farm
    done
    same steady-debian-{mpich,openmpi} '(.circumstances.library | (.[0] | test("MPICH")) and (.[1] | test("Open MPI")))'
    same farm-debian-{mpich,openmpi}
    replay 0 steady-debian-mpich debian-mpich -o one
    replay 0 steady-debian-mpich debian-openmpi -o other
    same one other

    fixture diff-otherwise
    preload=$PWD/diff-otherwise.so record loose 3 env PACK_SLACK=8 MPIR_CVAR_BCAST_MIN_PROCS=2 ./diff-runs steady
    same steady-debian-mpich loose '.counts.packed == 3 and .circumstances.MPIR_CVAR_BCAST_MIN_PROCS == [null, "2"]'
    record put 3 env VARIANT=put ./diff-runs steady
    differs steady-debian-mpich put '.kind == "data" and .call == "MPI_Put" and .rank == 2'
    expect '.counts | .data == 2 and .read == 2'
    fixture misbehave
    preload=$PWD/misbehave.so record misread 3 env MISBEHAVE=read ./diff-runs steady
    differs steady-debian-mpich misread '.kind == "read" and .call == "MPI_File_read_at" and .rank == 1'
}

application() {
    use debian-mpich
    compile programs/diff-runs.c -pthread
    for variant in plain data tag order; do
        record $variant 3 env VARIANT=$variant ./diff-runs chain
    done
    head=".rank == 2 and .call == \"MPI_Send\" and .site == \"$(site programs/diff-runs.c 'the head')\""
    differs plain data ".kind == \"data\" and $head"
    expect '.counts | .data == 2 and .consequences == 2'
    differs plain tag ".kind == \"unmatched\" and $head and (.B.detail | test(\"tag 1\"))"
    differs plain order '.kind == "data" and .rank == 2' # there was a wildcard, but it changed nothing
    record_hang hung 3 env VARIANT=hang ./diff-runs chain
    differs plain hung '.kind == "failure" and .run == "B" and (.what | test("^hang in B only"))'
    same hung hung '.verdicts == ["hang", "hang"]'

    record threads 2 ./diff-runs threads
    record again 2 ./diff-runs threads
    record other 2 env VARIANT=data ./diff-runs threads
    same threads again
    differs threads other '.kind == "data" and .rank == 1'

    differs plain threads '.kind == "ranks" and .rank == null and (.what | test("A has 3 ranks and B has 2"))'
    run 2 mpitrace diff plain
    expect_one_line 'expected two traces'
    run 2 mpitrace diff plain nowhere
    expect_one_line nowhere
    truncate -s 60 data/trace/1.evt
    run 2 mpitrace diff plain data
    expect_one_line 1.evt
    run 2 mpitrace dump --payload plain
    expect_one_line MPIRECORD_PAYLOAD=full
}

faults() {
    use debian-mpich
    compile programs/diff-runs.c -pthread
    fixture misbehave
    fixture diff-otherwise
    export MPIRECORD_PAYLOAD=full
    record good 3 ./diff-runs noisy
    for fault in message scatter shift crash; do
        preload=$PWD/misbehave.so record_ending $fault 3 env MISBEHAVE=$fault ./diff-runs noisy
    done
    differs good message '.kind == "wrong-answer" and .rank == 1 and .call == "MPI_Recv" and .run == "B" and
        (.elements | .differing == 1 and .first[0].index == 0 and .first[0].sent == "1" and .ulps == pow(2; 40))'
    expect '.others[0] | .kind == "data" and .call == "MPI_Bcast"'
    differs scatter good '.kind == "result" and .rank == 1 and .call == "MPI_Scatter" and .elements.first[0].A == "256"'
    differs good shift '.kind == "result" and .rank == 1 and .call == "MPI_Cart_shift"'
    differs crash good '.kind == "failure" and .rank == 1 and .call == "MPI_Barrier" and .run == "A"'

    preload=$PWD/diff-otherwise.so record rounded 3 env OFF_BY=1 ./diff-runs noisy
    preload=$PWD/diff-otherwise.so record wrong 3 env OFF_BY=1000 ./diff-runs noisy
    sum='.rank == 0 and .call == "MPI_Allreduce"'
    differs good rounded "$sum and .kind == \"rounding\" and .within_rounding and .elements.ulps == 1"
    differs good wrong "$sum and .kind == \"result\" and .within_rounding == false and .run == \"B\""
    run 1 mpitrace diff good wrong
    expect_text '^    \[3\] MPI_DOUBLE at byte 24: A 12.75, B 12.75[0-9]+, off by 1,000 ULPs$'
    expect_text "^B's result is wrong"

    run 0 mpitrace dump message --payload --ranks 0 --function send
    expect_text '^      \[0\] 1 2 3 4 5 6 7 8$'
    run 0 mpitrace dump message --elements 1 --ranks 1 --function recv
    expect_text '^      \[0\] 1.000244140625 \.\.\. and 56 B more$'
    expect_text '^        \[0\] MPI_DOUBLE at byte 0: sent 1, received 1.000244140625, off by 1,099,511,627,776 ULPs$'

    rm -r wrong/payloads
    differs good wrong "$sum and .kind == \"rounding\" and .within_rounding == null"
}

real-bug() {
    need_debian_12
    for library in openmpi-5.0.11 debian-openmpi; do
        use $library
        compile cases/allreduce-unsigned-long-min.c
        record_ending $library 4 ./allreduce-unsigned-long-min
    done
    wanted='.rank == 0 and .call == "MPI_Allreduce" and .call_number == 11'
    differs debian-openmpi openmpi-5.0.11 "$wanted and .kind == \"result\" and .site == \"allreduce-unsigned-long-min.c:41\""
    replay 1 debian-openmpi debian-openmpi -o faulty
    replay 0 debian-openmpi openmpi-5.0.11 -o fixed
    differs fixed faulty '.call == "MPI_Allreduce" and .call_number == 11'
}

"$1"
