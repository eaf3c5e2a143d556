# Where traces go, and what does and does not get into them. Argument: the library.
source "$(dirname "$0")/harness.sh"
use "$1"
compile programs/plain.c
recorded=("${mpiexec[@]}" -n 3 env LD_PRELOAD="$recorder:$yielder")

# In a process that never starts MPI, the recorder does nothing.
mkdir empty
(cd empty && LD_PRELOAD=$recorder MPIRECORD_DIR=x bash -c 'ls; trap "echo caught" SEGV; kill -SEGV $$') >out 2>err
[[ $(cat out) == caught && ! -s err && -z $(ls -A empty) ]] || fail "the recorder is not inert"
! ldd "$recorder" "$build/bin/mpireplay" "$build/bin/mpitrace" | grep -E '^\s+lib(mpi|unwind)' || fail "a library is linked"

(cd empty && "${recorded[@]}" ../plain) >out 2>err
expect_one_line '^mpirecord: recording to /.*/empty/plain-[0-9]{8}-[0-9]{6}/trace.otf2$'
[[ $(ls -A empty) == plain-* && $(cd empty/plain-* && echo *) == 'trace trace.def trace.otf2' ]] || fail "stray files: $(find empty)"
run 0 mpitrace info --json empty/plain-*
expect ".ranks == 3 and .nodes == 1 and .hosts == [\"$(hostname)\"] and (.library | test(\"^(MPICH|Open MPI) [0-9]\"))"

# A trace is never overwritten, whether it is sealed or not.
folder='a folder/été'
run 0 "${recorded[@]}" MPIRECORD_DIR="$folder" ./plain
before=$(cat "$folder"/trace/*.evt | cksum)
run 0 "${recorded[@]}" MPIRECORD_DIR="$folder/" ./plain
expect_one_line "$folder.2/trace.otf2"
LD_PRELOAD=$yielder run 0 mpitrace record -o "$folder" -- "${mpiexec[@]}" -n 3 ./plain
expect_one_line "$folder.3/trace.otf2"
[[ $(cat "$folder"/trace/*.evt | cksum) == "$before" ]] || fail "the first trace changed"

# Each host name is a node.
if [[ $TEST_ISOLATED == yes ]]; then
    # shellcheck disable=SC2016
    record nodes 3 unshare --uts bash -c 'hostname "node$((${PMI_RANK:-$OMPI_COMM_WORLD_RANK} % 2))" && exec ./plain'
    run 0 mpitrace info --json nodes
    expect '.nodes == 2 and .hosts == ["node0", "node1"] and .node_of_rank == [0, 1, 0]'
fi

# If it cannot record, the program runs on.
touch file
run 0 "${recorded[@]}" MPIRECORD_DIR=file/below ./plain
expect_one_line 'not recording: cannot create file/below'

run 0 "${recorded[@]}" MPIRECORD_DIR=warned MPIRECORD_PAYLAOD=full MPIRECORD_KEEP=some MPIRECORD_PAYLOAD=all ./plain
expect_text 'ignoring MPIRECORD_PAYLOAD=all: the values are hash and full' err
expect_text 'ignoring MPIRECORD_PAYLAOD' err
expect_text 'ignoring MPIRECORD_KEEP=some' err
run 0 "${recorded[@]}" MPIRECORD_DIR=dropped MPIRECORD_KEEP=failed ./plain
[[ ! -e dropped ]] || fail "a run that ended well was kept"

# Tuning variables are kept, and nothing else of the environment.
run 0 "${recorded[@]}" MPIRECORD_DIR=tuned API_TOKEN=hunter2 UCX_AUTH_TOKEN=hunter2 MPIR_CVAR_BCAST_SECRET=hunter2 \
    OMPI_MCA_coll_tuned_dynamic_rules_filename=hunter2 UCX_RNDV_THRESH=8k ./plain
! grep -r hunter2 tuned || fail "a secret is in the trace"
replay 0 tuned "$mpi"
expect '.env == ["UCX_RNDV_THRESH=8k"]'
replay 0 tuned "$mpi" --no-recorded-env
expect '.env == [] and .env_not_applied == ["UCX_RNDV_THRESH=8k"]'
replay 0 tuned "$mpi" --env UCX_RNDV_THRESH=16k --wrap "sh -c 'echo \$UCX_RNDV_THRESH; exec \"\$@\"' -"
expect '.env == []'
expect_text '^16k$' err
replay 0 tuned "$([[ $mpi == debian-mpich ]] && echo debian-openmpi || echo debian-mpich)"
expect '.env == []'

# Open MPI gives ranks on other nodes only the variables that it is told to.
if [[ $mpi == debian-openmpi ]]; then
    # shellcheck disable=SC2016
    MPIRECORD_PAYLOAD=full run 0 mpitrace record -o nothing -- "${mpiexec[@]}" -n 1 sh -c 'xargs -0 <"/proc/$PPID/cmdline"'
    expect_text '-x MPIRECORD_PAYLOAD'
fi

run 3 mpitrace record -o nothing -- sh -c 'exit 3'
expect_one_line 'nothing was recorded'
[[ ! -e nothing ]] || fail "an empty folder was left"
