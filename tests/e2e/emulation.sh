# What emulated nodes show, and what is said where they cannot be had.
source "$(dirname "$0")/harness.sh"
need_debian_12
use debian-mpich
compile programs/placed.c

# expect_only_on LAYOUT OTHER TRACE MPI [OPTION...]
expect_only_on() {
    replay 1 "$3" "$4" --layout "$1" --timeout 0.5 "${@:5}"
    expect '.verdict == "hang" and .call == "MPI_Send" and .blame == "application"'
    replay 0 "$3" "$4" --layout "$2" "${@:5}"
}

# Libraries buffer different amounts within a node and between nodes.
record_hang large 2 env BYTES=16384 ./placed both-send
record small 2 env BYTES=7000 ./placed both-send
expect_only_on 1x2 2x1 large debian-mpich
expect_only_on 1x2 2x1 large debian-openmpi
# MPICH 5's network module buffers less than its path within a node only where UCX carries it through memory.
expect_only_on 2x1 1x2 small mpich-5.0.2 --env UCX_TLS=self,sm
replay 0 small mpich-5.0.2 --layout 2x1

# A library that is kept off the network, or that sees other nodes, is not run as if it had the layout.
replay 125 small debian-openmpi --layout 2x1 --env OMPI_MCA_btl=self,vader
expect_text '^mpireplay: cannot get the layout 2x1: the library fails' err
record trace 4 ./placed by-node
MPIR_CVAR_NOLOCAL=1 replay 125 trace debian-mpich --layout 2x2
expect_one_line 'cannot get the layout 2x2: the library sees the ranks as 4x1'

# Recorded variables that would defeat the layout are left out.
record tuned 4 env MPIR_CVAR_NUM_CLIQUES=2 UCX_TLS=self,sm UCX_RNDV_THRESH=4096 ./placed by-node
replay 0 tuned debian-mpich --layout 3+1
expect '.env == ["UCX_RNDV_THRESH=4096"] and (.env_not_applied | length == 2)'

record sharing 4 ./placed shared-window
replay 125 sharing debian-mpich --layout 2x2
expect_one_line 'ranks 0 and 2 share memory through MPI_Win_allocate_shared'
replay 0 sharing debian-mpich --ranks 1,3

[[ $TEST_ISOLATED == yes ]] || exit 0
# As a user with no privileges, and with a space in the path.
mkdir 'a b'
for family in mpich openmpi; do
    run 0 env TMPDIR="$PWD/a b" unshare --map-user=1000 --map-group=1000 mpireplay trace --mpi $family --layout cyclic:2
    expect_text '^ran as cyclic:2, on 2 emulated nodes'
done

# Where the system refuses namespaces.
for family in mpich openmpi; do
    run 0 unshare --map-root-user sh -c "echo 0 >/proc/sys/user/max_net_namespaces && mpireplay trace --mpi $family --layout 3+1"
    expect_text '^ran as 3\+1, on 2 emulated nodes'
done
