# Mistakes get one clear line and the right exit status, and `dump` selects what it is asked to.
source "$(dirname "$0")/harness.sh"
use debian-mpich
compile programs/plain.c
record trace 3 ./plain
echo 'no trace' >notes.txt
: >empty.otf2

for command in mpireplay 'mpitrace info' 'mpitrace dump' 'mpitrace check' 'mpitrace sweep'; do
    read -ra command <<<"$command"
    while IFS='|' read -r arguments message; do
        read -ra arguments <<<"$arguments"
        run 2 "${command[@]}" "${arguments[@]}"
        expect_one_line "$message"
    done <<TABLE
absent.otf2|cannot open absent.otf2: No such file
notes.txt|notes.txt is not a trace
empty.otf2|empty.otf2 is not a trace
tmp|tmp is not a trace
trace/trace.def|is not a trace
trace --frobnicate|unknown option --frobnicate
trace -z|unknown option -z
trace trace|expected one trace
|no trace given
TABLE
    run 0 "${command[@]}" --help
    expect_text '^example: '
done
run 2 mpitrace frobnicate
expect_one_line 'unknown verb frobnicate'
run 2 mpireplay trace --timeout soon
expect_one_line 'seconds'
run 2 mpireplay trace --env NAME
expect_one_line 'NAME=VALUE'
run 2 mpireplay trace --mpi
expect_one_line '--mpi needs a value'
while IFS='|' read -r arguments message; do
    read -ra arguments <<<"$arguments"
    for command in mpireplay 'mpitrace sweep'; do
        read -ra command <<<"$command"
        run 2 "${command[@]}" trace "${arguments[@]}"
        expect_one_line "$message"
    done
done <<'TABLE'
--layout 3by1|'3by1' is no layout; the forms are
--layout 2x2|the layout 2x2 (is for 4 ranks, not 3; add -n 4|fits no number of ranks)
--layout cyclic:4|the layout cyclic:4 (has more nodes|fits no number of ranks)
--ranks 5-7|past the trace's last rank, which is 2
--ranks first|'first'
-n 0|-n needs a number
--timing slow|fast, recorded or jitter
--hosts a:2,b:2|--layout says how many
--hosts node[1-3]|scontrol show hostnames
--hosts a,-oProxy|no host name
--hosts a,b,a|names a twice
--hosts a --launcher srun|name the hosts in its command
TABLE
run 2 mpireplay trace --layout 3x1 --hosts a,b
expect_one_line 'needs 3 hosts, but --hosts names 2'
run 2 mpireplay trace -n 3 --launcher 'srun -n2'
expect_one_line '--launcher starts 2'
run 2 mpitrace doctor notes.txt
expect_one_line 'not a program'

run 125 mpireplay trace --mpi /no/such/mpiexec
expect_one_line '/no/such/mpiexec'
run 125 env PATH=/nowhere "$build/bin/mpireplay" trace
expect_one_line 'mpiexec is not on PATH'
run 125 mpireplay trace --mpi /bin/true
expect_one_line 'is not the launcher'
run 125 mpireplay trace --wrap no-such-tool
expect_one_line 'no-such-tool is not on PATH'
run 125 mpitrace record -- no-such-launcher -n 2 ./plain
expect_one_line 'cannot run no-such-launcher'
run 125 mpireplay trace --mpi openmpi --env OMPI_MCA_pml=absent
expect_text '^mpireplay: MPI_Init failed' err
run 0 "${mpiexec[@]}" -n 2 mpireplay trace
expect_text '^folded 3 ranks onto 2 processes'
run 2 "${mpiexec[@]}" -n 2 mpireplay trace -n 3
expect_one_line '-n says 3 processes, but the launcher started 2'
run 125 "${mpiexec[@]}" -n 3 mpireplay trace --layout 2+1
expect_one_line 'the launcher placed the ranks as 1x3, not as 2\+1'
run 0 mpireplay trace -np 2 --ranks '2, 0-1' --layout ' 1 X 2 '
run 2 "${mpiexec[@]}" -n 3 mpireplay trace --frobnicate
expect_one_line 'unknown option'

# A library is named by its launcher, its family, its prefix or its file.
mkdir -p prefix/bin
ln -s "$launcher" prefix/bin/mpiexec
for name in mpiexec.mpich mpich prefix /usr/lib/*/libmpich.so.12; do
    run 0 mpireplay trace --mpi "$name"
    expect_text '^replayed on MPICH .*, as recorded'
done

# A trace is its anchor or its folder, wherever it has moved.
cp -r trace 'moved trace'
ln -s 'moved trace/trace.otf2' link.otf2
for path in 'moved trace' 'moved trace/' 'moved trace/trace.otf2' link.otf2; do
    run 0 mpitrace info --json "$path"
    expect '.ranks == 3 and .calls > 50'
done
for size in 200 100 0; do
    truncate -s $size 'moved trace/trace/1.evt'
    run 2 mpitrace check 'moved trace'
    expect_one_line 'moved trace/trace/1.evt is cut short'
done

run 0 mpitrace dump trace --ranks 1-2 --calls 2-3
[[ $(cut -d'(' -f1 out | cut -d' ' -f1,2,4 | xargs) == '1 #2 MPI_Comm_rank 1 #3 MPI_Comm_size 2 #2 MPI_Comm_rank 2 #3 MPI_Comm_size' ]] ||
    fail "wrong calls"
run 0 mpitrace dump trace --function 'MPI_Recv, ssend' --rank 1
[[ $(wc -l <out) == 2 ]] || fail "wrong functions"
expect_text "MPI_Recv\(buf=0x.*, count=1, datatype=type1, source=0, tag=0, comm=MPI_COMM_WORLD, .*received 32 B from 0 tag 0 hash .* at $(site programs/plain.c 'the receive')"
run 2 mpitrace dump trace --ranks 7
expect_one_line 'no rank 7'
run 2 mpitrace dump trace --calls 9-2
expect_one_line 'backwards'
run 2 mpitrace dump trace --function MPI_Sned
expect_one_line 'MPI_Sned'

# A replay is a recorded run, with the same payloads on every library.
for target in debian-mpich debian-openmpi; do
    replay 0 trace $target -o $target
    expect_valid_otf2 $target
    check 0 $target
    mpitrace dump $target | grep -Eo 'hash [0-9a-f]+' >$target.hashes
done
expect_text hash debian-mpich.hashes
cmp debian-mpich.hashes debian-openmpi.hashes || fail "the payloads differ"
[[ -z $(find "$TMPDIR" -name '*mpireplay*' -o -name 'mpitrace*') ]] || fail "temporary files were left behind"
