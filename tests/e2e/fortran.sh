# All three Fortran bindings are recorded, with the application's call sites. Argument: the library.
source "$(dirname "$0")/harness.sh"
use "$1"
# Another gfortran made conda-forge's modules, so only their mpif.h can be used.
for binding in $([[ $mpi == debian-* ]] && echo 1 2 3 || echo 1); do
    compile programs/fortran.F90 -DBINDING="$binding"
    record trace 4 ./fortran
    run 0 mpitrace dump trace --ranks 1 --function isend,allreduce
    expect_text "MPI_Isend.*sent 64 B to 2 tag 5 hash [0-9a-f]{16}  at $(site programs/fortran.F90 'the send')"
    expect_text 'MPI_Allreduce\(sendbuf=MPI_IN_PLACE'
    [[ $(wc -l <out) == 2 ]] || fail "a call was recorded twice"
    run 0 mpitrace dump trace --ranks 1 --function bcast
    [[ $(grep -c "$(site programs/fortran.F90 'one twin')" out) == 5 &&
    $(grep -c "$(site programs/fortran.F90 'the other twin')" out) == 3 ]] || fail "two sites with the same arguments are confused"
    run 0 mpitrace info --json trace
    expect '.functions | .MPI_Op_create == 4 and .MPI_Put == 4 and .MPI_File_write_at_all == 4'
    check 0 trace
    expect_clean_everywhere trace
done

compile programs/roomy-binding.c -O2 -DBINDING -shared -fPIC
mv roomy-binding libmpifort_roomy.so
compile programs/roomy-binding.c "$PWD/libmpifort_roomy.so"
record trace 2 ./roomy-binding
run 0 mpitrace dump trace --ranks 0 --function barrier
for mark in growing shrinking; do
    [[ $(grep -c "$(site programs/roomy-binding.c $mark)" out) == 20 ]] || fail "a site behind a frame of varying size is wrong"
done
