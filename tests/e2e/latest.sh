# What only the latest libraries have, and what is recorded by name only.
source "$(dirname "$0")/harness.sh"
use mpich-5.0.2
compile programs/latest.c

record trace 2 ./latest sessions
expect_valid_otf2 trace
check 0 trace
for target in mpich-5.0.2 openmpi-5.0.11; do
    replay 0 trace $target
    expect '.verdict == "clean" and .skipped == [] and .checked_bytes == 16'
done
replay 125 trace debian-openmpi
expect_one_line 'lacks .*MPI_Session_init'

record trace 2 ./latest own-buffers
check 0 trace
replay 0 trace "$mpi"
expect '.verdict == "clean" and .skipped == [] and .checked_bytes == 4000'

record trace 2 ./latest huge
check 0 trace
replay 0 trace "$mpi"
expect '.verdict == "clean" and .checked_bytes == 2 * (pow(2; 31) + 9)'

record trace 2 ./latest tool-interface
replay 125 trace "$mpi"
expect '.verdict == "clean" and any(.skipped[]; . == {call: "MPI_T_cvar_get_num", count: 2})'

record trace 2 ./latest spawn
replay 125 trace "$mpi"
expect_one_line 'MPI_Comm_spawn, which this release records by name only'
