# Recording and replaying across three hosts. Argument: the library.
source "$(dirname "$0")/harness.sh"
# shellcheck source=tests/e2e/cluster.sh
source "$tests/e2e/cluster.sh"
use "$1"
[[ $mpi == *openmpi* ]] || export MPIR_CVAR_CH4_NETMOD=ofi FI_PROVIDER=tcp
ulimit -c 0
compile programs/placed.c
fixture skew-clock
spread 2
preload=$PWD/skew-clock.so

# On a shared folder, with nothing to remember.
run 0 env LD_PRELOAD="$preload" mpitrace record -o shared -- "${mpiexec[@]}" -n 6 env LD_PRELOAD="$recorder:$preload" ./placed by-node
run 0 mpitrace info --json shared
expect '.nodes == 3 and .ranks == 6 and .seconds < 600'
expect_valid_otf2 shared
[[ $(otf2-print -C shared/trace.otf2 | grep -cE 'Offset: [-+]3(599|600)[0-9]{9},') == 8 ]] || fail "other tools are not told of the clocks"
check 0 shared

# On each node's own disk. The job is killed, and one node's folder is opened before the others are copied to it.
start_job local/trace 6 ./placed ring-deadlocks
has_stacks() {
    [[ $(compgen -G 'node?/local/trace/journal/*.evidence' | wc -l) == 6 ]]
}
await 120 has_stacks
sleep 1.7
kill_job
cp -r node3/local/trace gathered
check 1 gathered
expect 'has_kind("lost-ranks")'
cp -r node1/local/trace/. node2/local/trace/. gathered
check 1 gathered
expect '.verdict == "hang" and .nodes == 3 and finding("deadlock").ranks == [range(6)] and (has_kind("lost-ranks") | not)'

# The rank that dies first is on the node whose clock is behind.
record_ending crashed 6 ./placed last-crashes
check 1 crashed
expect '.verdict == "crash" and .rank == 5 and .call == "MPI_Recv" and .blame == "application"'

before=$(bytes_received_by node2)
replay 0 shared "$mpi" --hosts node1,node2,node3 -o again
expect '.layout == "3x2" and .nodes == 3 and (.emulated | not)'
(($(bytes_received_by node2) - before > 65536)) || fail "no message reached node2"
replay 0 shared "$mpi" --hosts node1,node2,node3 --layout map:2,0,0,2,0,2 -o mapped
run 0 mpitrace info mapped
expect_text 'node3: 0,3,5$'
expect_text 'node1: 1-2,4$'
replay 1 crashed "$mpi" --hosts node3,node2 --layout cyclic:2
expect '.verdict == "crash" and .reproduced and .rank == 5'
replay 125 shared "$mpi" --hosts node1,node2,absent
expect_text 'cannot get the layout 3x2: the launcher did not start rank' err

run 1 mpireplay gathered --json --timeout 1 --launcher "${mpiexec[*]}"
expect '.verdict == "hang" and .reproduced and .layout == "3x2"'
run 125 mpireplay shared --launcher "${mpiexec[*]}" --layout 2x3
expect_text 'the launcher placed the ranks as 3x2, not as 2x3' err

# Under the user's own launcher, which may start any number of processes.
spread 1
run 0 "${mpiexec[@]}" -n 3 "$build/bin/mpireplay" shared --json
expect '.verdict == "clean" and .ranks == 3 and .recorded_ranks == 6 and .layout == "3x1"'
fixture misbehave
run 1 "${mpiexec[@]}" -n 3 "$build/bin/mpireplay" shared --ranks 0-2 --json --env LD_PRELOAD="$PWD/misbehave.so" --env MISBEHAVE=allgather
expect '.verdict == "wrong-answer" and .call == "MPI_Allgather" and .rank == 1'
! compgen -G '.mpireplay-*' || fail "a replay left its folder behind"
