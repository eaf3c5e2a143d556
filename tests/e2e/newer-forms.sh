# Large-count and persistent forms replay where the library has them, and are named where it does not.
source "$(dirname "$0")/harness.sh"
use debian-mpich
compile programs/newer-forms.c
record trace 4 ./newer-forms
expect_valid_otf2 trace
check 0 trace
replay 0 trace debian-mpich
expect '.verdict == "clean" and .skipped == [] and .checked_bytes > 0'
replay 125 trace debian-openmpi
expect_one_line 'Open MPI .* lacks .*MPI_Sendrecv_c'
