# Recording and replaying under a real Slurm with one node, which the test starts.
source "$(dirname "$0")/harness.sh"
[[ $TEST_ISOLATED == yes ]] || skip "cannot make namespaces"
command -v slurmctld slurmd munged >/dev/null || skip "Slurm is not installed"
[[ $(</proc/self/setgroups) == allow ]] || skip "slurmd needs to be root, to set a job's groups"
ulimit -c 0
hostname localhost
# The resolver gives Slurm no address while there is only loopback.
ip link add name eth0 up type veth peer name eth1
ip address add 192.0.2.1/24 dev eth0
mkdir -m 755 munge state spool
chmod 755 .
export SLURM_CONF=$PWD/slurm.conf
cat >slurm.conf <<CONFIGURATION
ClusterName=test
SlurmctldHost=localhost
SlurmUser=root
AuthInfo=socket=$PWD/munge/socket
StateSaveLocation=$PWD/state
SlurmdSpoolDir=$PWD/spool
SlurmctldPidFile=$PWD/slurmctld.pid
SlurmdPidFile=$PWD/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0
MpiDefault=pmix
MailProg=/bin/true
KillWait=1
ReturnToService=2
NodeName=localhost CPUs=16 State=UNKNOWN
PartitionName=all Nodes=localhost Default=YES State=UP
CONFIGURATION
mungekey --create --keyfile munge/key
munged --force --key-file munge/key --socket munge/socket --pid-file munge/pid --log-file munge/log --seed-file munge/seed
slurmctld -D >slurmctld.log 2>&1 &
slurmd -D >slurmd.log 2>&1 &
disown -a # they end with the test's namespace

is_idle() {
    [[ $(sinfo --noheader --format %t 2>/dev/null) == idle ]]
}
await 60 is_idle
use debian-openmpi
compile programs/placed.c
export OMPI_MCA_mpi_yield_when_idle=1

# Slurm looks for jobs past their limits only twice a minute, so this one waits while the rest is tried.
sbatch --quiet --ntasks 3 --time 10 --output limited.log --wrap 'mpitrace record -o limited -- srun nice ./placed ring-deadlocks'
await 60 shows limited '.verdict == "hang"'
scontrol update JobId=1 EndTime=now+3

run 0 mpitrace record -o trace -- srun -n 4 ./placed by-node
check 0 trace
run 0 srun -n 4 mpireplay trace --mpi openmpi --json
expect '.verdict == "clean" and .ranks == 4 and .layout == "1x4"'
run 0 srun -n 6 mpireplay trace --mpi /usr/lib/*/libmpi.so.40 --json
expect '.verdict == "clean" and .ranks == 6'
run 0 mpireplay trace --mpi openmpi --launcher 'srun --ntasks=2' --repeat 2 --json
expect '.verdict == "clean" and .ranks == 2 and .runs == 2'
run 125 mpireplay trace --mpi openmpi --launcher 'srun --partition absent'
expect_text 'the launcher did not start rank 0' err
run 125 mpireplay trace --mpi mpich --launcher 'srun --mpi=none'
expect_text 'do not belong together.*srun may need --mpi=' err

# Within an allocation, the replay's own launcher and its emulated nodes work as they do outside.
run 0 salloc --quiet -n 4 sh -c 'mpireplay trace --mpi openmpi && mpireplay trace --mpi openmpi --layout 2x2'

timeout 60 mpitrace record -o crashed -- srun -n 3 --kill-on-bad-exit ./placed last-crashes >job 2>&1 && fail "the job should fail"
run 1 srun -n 3 mpireplay crashed --mpi openmpi --json
expect '.verdict == "crash" and .reproduced and .rank == 2'
need_debian_12
run 1 srun -n 4 mpireplay "$tests/../traces/allreduce-unsigned-long-min" --mpi openmpi --json
expect '.verdict == "wrong-answer"'

await 90 grep -q 'DUE TO TIME LIMIT' limited.log
await 30 is_idle
check 1 limited
expect '.verdict == "hang" and (.running | not) and finding("deadlock").ranks == [0, 1, 2] and (.stack | length > 0)'
expect_valid_otf2 limited
run 1 srun -n 3 mpireplay limited --mpi openmpi --timeout 1 --json
expect '.verdict == "hang" and .reproduced'
