# Records those of the traces in traces/README.md that are missing. Not a test. It needs namespaces, which keep
# this machine's name and paths out of the traces.
source "$(dirname "$0")/harness.sh"
[[ $TEST_ISOLATED == yes ]] || fail "cannot make namespaces"
traces=$tests/../traces
hostname node0
mount -t tmpfs tmpfs /opt
cmake --install "$build" --prefix /opt/mpireplay >/dev/null
recorder=/opt/mpireplay/lib/librecord.so
yielder=/opt/mpireplay/lib/mpireplay/libyield.so
mkdir /opt/app /opt/mpi
mount --bind "${MPI_VERSIONS:-$HOME/.cache/mpi-versions}" /opt/mpi
export MPI_VERSIONS=/opt/mpi
cd /opt/app
ulimit -c 0
neutral=-ffile-prefix-map=${tests%/*}/=

# keep NAME HOW RANKS PROGRAM...
keep() {
    local name=$1 how=$2
    shift 2
    [[ ! -e $traces/$name ]] || return 0
    "$how" trace "$@"
    run 0 mpitrace info trace
    # What other hosts have just written is not sealed in place.
    [[ ! -d trace/journal ]] || { run 0 mpitrace pack trace && rm -r trace && tar xf trace.tar.zst; }
    mv trace "$traces/$name"
}

while IFS=$'\t' read -r name verdict ranks settings fails_on passes_on every_run _; do
    read -ra settings <<<"${settings#-}"
    use "$([[ $fails_on =~ ^(debian-|mpich-5) && $every_run == yes ]] && echo "$fails_on" || echo "$passes_on")"
    compile "cases/$name.c" "$neutral"
    how=record_ending
    [[ $verdict != hang || $mpi != "$fails_on" ]] || how=record_hang
    keep "$name" $how "$ranks" env "${settings[@]}" "./$name"
done < <(tail -n +2 "$tests/cases/cases.tsv")

use debian-openmpi
for source in reports/{short-buffer.c,layout-hang.f90,rank-count-crash.f90,panel.c} programs/faults.c; do
    compile "$source" "$neutral"
done
for name in stall-network crash-allreduce flip-bit; do
    fixture $name "$neutral"
done
keep short-buffer record_ending 8 ./short-buffer
preload=$PWD/stall-network.so keep network-stall record_hang 60 env OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,tcp ./layout-hang
preload=$PWD/crash-allreduce.so keep rank-count-crash record_ending 12 ./rank-count-crash
preload=$PWD/flip-bit.so keep flipped-bit record_ending 4 ./panel
keep both-send-first record_hang 4 ./faults both-send
keep own-segfault record_ending 3 ./faults own-crash

compile reports/two-libraries.c -DHELPER -shared -fPIC -o libhelper.so "$neutral"
use debian-mpich
compile reports/two-libraries.c -L. -lhelper -Wl,-rpath,\$ORIGIN "$neutral"
keep two-libraries record_ending 2 ./two-libraries

# shellcheck source=tests/e2e/cluster.sh
source "$tests/e2e/cluster.sh"
use debian-openmpi
spread 20
preload=$PWD/stall-network.so keep layout-hang record_hang 60 ./layout-hang
