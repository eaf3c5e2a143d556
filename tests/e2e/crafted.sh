# A crafted trace runs no code, touches no file and contacts no host. It is aimed at ./canary, and at a listener here.
source "$(dirname "$0")/harness.sh"
# shellcheck source=tests/e2e/crafting.sh
source "$tests/e2e/crafting.sh"
[[ $TEST_ISOLATED == yes ]] || skip "the listener needs a network namespace"
use debian-mpich
canary=$scratch/canary port=4242

mkdir canary bait
echo precious | tee canary/kept >canary/doomed
state_of_canary() {
    find canary -printf '%p %s %T@\n' | sort
}
expect_no_harm() {
    [[ $(state_of_canary) == "$unharmed" ]] || fail "the canary was touched: $(ls canary)"
}

# Each bait leaves a file with the canary, and is first shown to work.
printf '#!/bin/sh\ntouch %s/ran\n' "$canary" >bait/program
chmod +x bait/program
echo "#include <fcntl.h>
__attribute__((constructor)) static void run(void) { creat(\"$canary/loaded\", 0600); }" |
    gcc -shared -fPIC -xc - -o bait/library.so
for name in libmpi.so libbait-fi.so mca_btl_bait.so; do cp bait/library.so bait/$name; done
python3 -c "
import socket
listener = socket.create_server(('', $port))
while listener.accept(): open('$canary/contacted', 'w').close()" &
knock() {
    (: <>/dev/tcp/127.0.0.1/$port) 2>/dev/null
}
await 10 knock
await 10 test -e canary/contacted
LD_PRELOAD=$scratch/bait/library.so bait/program
rm canary/ran canary/loaded canary/contacted
unharmed=$(state_of_canary)

bait=$scratch/bait
settings=(
    {LD_PRELOAD,LD_AUDIT}"=$bait/library.so"
    {LD_LIBRARY_PATH,UCX_MODULE_DIR,FI_PROVIDER_PATH,OMPI_MCA_mca_base_component_path,PATH}"=$bait"
    {BASH_ENV,HYDRA_LAUNCHER_EXEC,OMPI_MCA_plm_rsh_agent,OMPI_MCA_orte_fork_agent,UCX_GDB_COMMAND}"=$bait/program"
    {UCX_LOG_FILE,OMPI_MCA_coll_base_verbose,MPIR_CVAR_BCAST_INTRA_ALGORITHM,MPIRECORD_DIR}"=$canary/log"
    {PMI_PORT,MPIR_CVAR_LOCAL_SERVER,OMPI_MCA_pmix_server_uri,UCX_TLS}"=127.0.0.1:$port"
    "UCX_RNDV_SCHEME=\$($bait/program)" "UCX_RNDV_THRESH=8k;$bait/program" UCX_RNDV_THRESH=8k
)
hints=$(for hint in "cb_config_list=127.0.0.1:$port" "romio_filesystem_type=ufs:$canary/" "filename=$canary/hinted"; do
    echo "* MPI_Info_set info=128 name=${hint%%=*} value=${hint#*=}"
done)
for library in debian-mpich debian-openmpi; do
    craft 2 <<EOF
property * library=$([[ $library == *mpich ]] && echo MPICH || echo 'Open MPI') */%0A#error library%0A
property * tuning=$(printf '%s%%0A' "${settings[@]}")
property * given settings=$(printf '%s%%0A' "${settings[@]}")
property * program=$bait/program
property * library path=$bait/libmpi.so
property * modules=$bait/library.so
* MPI_Comm_set_name $world name=");system("$bait/program");// site=3
* MPI_Info_create newinfo=128
$hints
* MPI_File_open $world name=$canary/kept amode=$((1 << 7)) info=128 newfile=128 existed=1 size_before=9
* MPI_File_write_at file=128 buf=0x10000000 count=4 datatype=MPI_INT
* MPI_File_close file=128
0 MPI_File_delete name=$canary/doomed existed=1
1 MPI_File_delete name=../../../canary/doomed existed=1
EOF
    replay 0 trace $library
    expect ".env == [\"UCX_RNDV_THRESH=8k\"] and (.env_not_applied | length) == $((${#settings[@]} - 1)) and .skipped == []"
    expect_no_harm
done
run 0 mpitrace export trace -o repro.c
c_compiler -w repro.c -o repro
run 0 "${mpiexec[@]}" -n 2 ./repro
expect_no_harm

# A field of another function once led a call past the code that replaces its file's name.
craft 1 <<<"0 MPI_File_delete name=$canary/doomed existed=1 newwin=128"
timeout 60 mpireplay trace --mpi "$launcher" >out 2>err || true
expect_no_harm
expect_one_line 'MPI_File_delete, makes no sense'

# The definitions deny a call that reaches outside the job.
craft 1 <<<'0 MPI_Comm_connect repeats=2'$'\n''0 MPI_Wtime repeats=99'
sed -i 's/3 calls/0 calls/' trace/trace.def
"$build/tests/craft-trace" trace --vouch
run 125 mpireplay trace --mpi "$launcher"
expect_one_line 'depends on MPI_Comm_connect'

# What the library would take for another number than we do, so that it fills memory that is not the buffer.
for arguments in "count=$((100 - (1 << 32)))" "count=1 tag=$((1 << 32))" 'count=1 source=MPI_THREAD_SINGLE' 'count=1 recvbuf=4096'; do
    craft 1 <<<"0 MPI_Recv buf=0x10000000 datatype=MPI_INT $world $arguments"
    run 2 mpireplay trace --mpi "$launcher"
    expect_one_line 'MPI_Recv, makes no sense'
done

# The engine fills what an access touches, but this one runs far out of what is attached.
craft 1 <<EOF
0 MPI_Win_create_dynamic $world newwin=128
0 MPI_Win_attach win=128 base=0x20000000 win_size=8
0 MPI_Win_lock_all win=128
0 MPI_Get buf=0x10000000 count=999999 datatype=MPI_INT target_disp=0x20000000 target_count=999999 target_type=MPI_INT win=128
0 MPI_Win_unlock_all win=128
0 MPI_Win_free win=128
EOF
replay 1 trace debian-mpich
expect '.unchecked_spaces == 1 and (.call == "MPI_Get" or .call == "MPI_Win_unlock_all")'

# Attached memory is moved by its address, and this would land in two places.
craft 1 <<<"0 MPI_Win_create_dynamic $world newwin=128"$'\n'"0 MPI_Win_attach win=128 base=$(((1 << 45) - 8)) win_size=16"
run 125 mpireplay trace --mpi "$launcher"
expect_text 'no room for the memory of a dynamic window' err

# The library refuses a type that we accept. Our stand-in for an operation must not walk it over the library's memory.
craft 2 <<EOF
* MPI_Comm_set_errhandler $world errhandler=MPI_ERRORS_RETURN
* MPI_Comm_set_errhandler comm=MPI_COMM_SELF errhandler=MPI_ERRORS_RETURN
* MPI_Op_create commute=1 newop=128
* MPI_Type_contiguous count=1 oldtype=MPI_INT newtype=128 extent=4
* MPI_Type_commit datatype=128
* MPI_Type_create_subarray ndims=1 sizes=$((1 << 28)) subsizes=1 starts=$((1 << 27)) order=999 oldtype=MPI_INT newtype=128 extent=$((1 << 30))
* MPI_Allreduce sendbuf=0x100000000 recvbuf=0x200000000 count=1 datatype=128 op=128 $world
EOF
replay 1 trace debian-mpich -o replayed
expect '.verdict == "wrong-answer"'
run 0 mpitrace info --json replayed
expect '.endings == ["finalized", "finalized"]'

# Sealing writes in a trace's folder, but not through its links.
for part in journal trace payloads; do
    rm -rf unsealed canary/part
    tar xf "$tests/old-versions/1.tar.gz" unsealed
    mkdir -p unsealed/$part
    mv unsealed/$part canary/part
    ln -s "$canary/part" unsealed/$part
    unharmed=$(state_of_canary)
    check 1 unsealed
    expect '.verdict == "crash"'
    expect_no_harm
done
