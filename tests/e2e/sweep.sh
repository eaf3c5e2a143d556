# mpitrace sweep finds the layout on which a passing run goes wrong, and says which factors decide.
source "$(dirname "$0")/harness.sh"
need_debian_12
use debian-mpich
ulimit -c 0
compile cases/reduce-root-alone-on-node.c
record trace 4 ./reduce-root-alone-on-node

run 1 mpitrace sweep trace --mpi mpich --json
expect '.deciding == ["layout"] and .runs[0] == (.runs[0] + {mpi: "mpich", ranks: 4, layout: "1x4", verdict: "clean"})'
expect_text '^\[#* *\] 2 of [0-9]+: layout=2x2$' err
layout=$(jq -r 'first(.runs[] | select(.verdict == "wrong-answer")).layout' out)
replay 1 trace "$mpi" --layout "$layout"
expect '.verdict == "wrong-answer" and .call == "MPI_Reduce" and .blame == "library"'

run 1 mpitrace sweep trace --mpi mpich --mpi openmpi --mpi absent --layout 1x4 --layout "$layout" -o kept
expect_text "^  2  mpich +$layout +wrong-answer in MPI_Reduce on rank 1$"
expect_text '^  5  absent +1x4 +not tried: no MPI launcher'
expect_text "^The library and the layout decide together: it fails only on mpich, and only as $layout\.$"
expect_valid_otf2 kept/2

run 0 mpitrace sweep trace --mpi mpich -n 2,3 --layout 1x2 --layout recorded --json
expect '[.runs[] | [.ranks, .layout]] == [[2, "1x2"], [2, "recorded"], [3, "recorded"]] and (.conclusion | test("Every replay is clean"))'
run 125 mpitrace sweep trace --mpi mpich --mpi absent

fixture crash-sometimes
LD_PRELOAD=$PWD/crash-sometimes.so run 1 mpitrace sweep trace --mpi mpich --env RUN_COUNTER="$PWD/runs" --repeat 3
expect_text 'not given +clean, 3 runs of 3$'
expect_text 'crash in MPI_Bcast on rank 0, 1 run of 3$'
expect_text '^RUN_COUNTER decides: it fails with RUN_COUNTER=.*, and is clean without RUN_COUNTER\. But it does not fail in every run'

run 2 mpitrace sweep trace --layout 3x20 --layout 1x4
expect_one_line 'the layout 3x20 fits no number of ranks'
run 2 mpitrace sweep trace -n 4 -n 6 --layout 2x2
expect_one_line 'no layout fits -n 6'
