# Tokens in a job's environment are in no file of its trace: its journals, its archive, or the packed one.
source "$(dirname "$0")/harness.sh"
# Each value would pass for an algorithm's name or for an amount.
word=hunter2x9 number=31415926535
tokens=({GITHUB_TOKEN,AWS_SECRET_ACCESS_KEY,SLURM_JWT,DATABASE_URL,UCX_AUTH_TOKEN,FI_CXI_KEY,I_MPI_HYDRA_UUID}"=$word"
    {I_MPI_ADJUST_{TOKEN,AUTH,CREDENTIALS},MPICH_PASSWORD_ALGORITHM,OMPI_MCA_coll_cookie_algorithm,UCX_NET_SECRET}"=$word"
    {PSM2_KEY_SIZE,MPICH_COLL_AUTH,MV2_SHM_UUID,OMPI_MCA_coll_secret,PIN}"=$number")

expect_none_in() {
    grep -raq UCX_RNDV_THRESH=8k "$1" || fail "the search cannot see the variables in $1"
    ! grep -rale $word -e $number "$1" || fail "a token is in $1"
}

for library in debian-mpich debian-openmpi; do
    use $library
    compile programs/faults.c
    start_job trace 2 "${tokens[@]}" UCX_RNDV_THRESH=8k MPIRECORD_PAYLOAD=full ./faults own-crash
    await 60 has_ended "$job"
    expect_none_in trace/journal
    await 30 is_settled trace
    check 1 trace
    expect '.verdict == "crash" and .rank == 1'
    expect_none_in trace
    run 0 mpitrace pack trace -o $library.tar.zst
    zstd -qd $library.tar.zst
    expect_none_in $library.tar
done
