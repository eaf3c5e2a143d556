# All three Fortran bindings are recorded, with the application's call sites. Argument: the library.
source "$(dirname "$0")/harness.sh"
use "$1"
for binding in 1 2 3; do
    compile programs/fortran.F90 -DBINDING=$binding
    record trace 4 ./fortran
    run 0 mpitrace dump trace --ranks 1 --function isend,allreduce
    expect_text "MPI_Isend.*sent 64 B to 2 tag 5 hash [0-9a-f]{16}  at $(site programs/fortran.F90 'the send')"
    expect_text 'MPI_Allreduce\(sendbuf=MPI_IN_PLACE'
    [[ $(wc -l <out) == 2 ]] || fail "a call was recorded twice"
    check 0 trace
    expect_clean_everywhere trace
done
