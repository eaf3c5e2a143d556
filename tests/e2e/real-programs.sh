# Debian's unmodified programs keep their results under the recorder, and replay clean on both libraries.
# Arguments: the library, the program, and further libraries to replay on.
source "$(dirname "$0")/harness.sh"
use "$1"

records=('I?SEND' 'I?RECV' COLLECTIVE_END)
case $2 in
hpcc)
    cp /usr/share/doc/hpcc/examples/_hpccinf.txt hpccinf.txt
    command=(hpcc)
    results() { grep -E '^(Success|HPL_(RnormI|Anorm1|Xnorm1|N)|PTRANS_residual|MPIFFT_maxErr|MPIRandomAccess_Errors)=' hpccoutf.txt && rm hpccoutf.txt; }
    passed='^Success=1'
    ;;
lammps)
    command=(lmp -in /usr/share/lammps/examples/melt/in.melt -log none)
    results() { sed -n '/^ *Step /,/^Loop time/p' job | grep -v '^Loop'; }
    passed='^ *250 '
    ;;
hdf5)
    "h5pcc.${1#debian-}" -shlib -g "$tests/programs/hdf5.c" -o hdf5
    command=(./hdf5)
    results() { grep 'values are wrong' job && rm field.h5; }
    passed='^0 values'
    records=(COLLECTIVE_END)
    ;;
mpi4py)
    command=(/usr/bin/python3 "$tests/programs/objects.py")
    results() { grep -o 'all is right' job; }
    passed='all is right'
    ;;
gromacs)
    run 0 gmx solvate -cs spc216.gro -box 3.2 -o water.gro
    printf '#include "oplsaa.ff/forcefield.itp"\n#include "oplsaa.ff/spce.itp"\n' >water.top
    printf '[ system ]\nwater\n[ molecules ]\nSOL %d\n' "$(grep -c OW water.gro)" >>water.top
    printf '%s\n' nsteps=100 coulombtype=PME rcoulomb=0.8 rvdw=0.8 gen-vel=yes gen-seed=1 >water.mdp
    run 0 gmx grompp -f water.mdp -c water.gro -p water.top -o water.tpr
    command=(gmx_mpi mdrun -s water.tpr -reprod -ntomp 1 -npme 1 -c end.gro)
    results() { cat end.gro && rm end.gro; }
    passed='SOL +OW'
    ;;
xd*)
    cp /usr/share/scalapack/*.dat .
    command=(/usr/lib/*/scalapack/"${1#debian-}"-tests/"$2")
    # Without the columns of times and rates.
    results() { awk '/^WALL/ { gsub(/[0-9]+\.[0-9][0-9]+ /, ""); $1 = $1; print } /^(Passed|Failed)/ { print $1, $(NF-7), $(NF-6), $NF } /tests completed/' job; }
    passed='PASSED|Passed'
    ;;
esac

timeout 240 "${mpiexec[@]}" -n 4 env LD_PRELOAD="$yielder" "${command[@]}" >job 2>&1 </dev/null || fail "the bare run failed"
results >bare
record trace 4 "${command[@]}"
results >recorded
expect_text "$passed" recorded
diff bare recorded >out || fail "the recorder changed the results"

expect_valid_otf2 trace
otf2-print -L 1 trace/trace.otf2 | grep -A1 -E '^MPI_(I?SEND|I?RECV|COLLECTIVE_END) ' >events
for record in "${records[@]}"; do
    [[ $(grep -A1 -E "^MPI_$record " events | grep -c '"payload_hash"') -gt 0 ]] || fail "no MPI_$record record with a hash"
done
expect_clean_everywhere trace "${@:3}"
expect '.unchecked_spaces == 0'

if [[ $2 == xd* && $2 != xdlu ]]; then
    shows trace '.verdict == "clean" and all(.findings[]; .kind == "buffer-overlap")' || fail "a finding other than that of xdlu, below"
    exit
elif [[ $2 != xdlu ]]; then
    check 0 trace
    expect '.verdict == "clean" and .findings == []'
    exit
fi
# BLACS really does post the receive for a combined result on the buffer that it then sends from.
check 1 trace
expect '.verdict == "clean" and (.findings | map(.kind) | unique) == ["buffer-overlap"]'
read -r rank calls < <(jq -r '.findings[0] | "\(.rank) \(.other.call_number)-\(.call_number)"' out)
run 0 mpitrace dump trace --ranks "$rank" --calls "$calls"
[[ $(grep -Eo 'MPI_(Irecv|Send)\(buf=0x[0-9a-f]+' out | cut -d= -f2 | uniq -c | awk '{ print $1 }') == 2 ]] ||
    fail "the two calls do not share their buffer"
! grep -Eq 'MPI_(Wait|Test)' out || fail "the receive was no longer pending"
