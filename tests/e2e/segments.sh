# Each segment of a journal begins with what a reader needs to start there.
source "$(dirname "$0")/harness.sh"
use debian-mpich
compile programs/manners.c -pthread
start_job trace 2 ./manners long-lived
await 120 has_ended "$job"
run 0 "$build/tests/read-segments" trace/journal/0.0.journal
expect_text '^([3-9]|[1-9][0-9]+) segments agree'
replay 0 trace debian-openmpi
