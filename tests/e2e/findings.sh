# Faults that a job gets away with are each found once, and are no wrong answer of the library's. Argument: the
# library.
source "$(dirname "$0")/harness.sh"
use "$1"
compile programs/faults.c

while read -r scenario kind count; do
    record trace 2 ./faults "$scenario"
    check 1 trace
    expect ".verdict == \"clean\" and (.findings | length == 1) and (.findings[0] | .kind == \"$kind\" and .count == $count and .blame == \"application\")"
    replay 0 trace "$mpi"
done <<TABLE
both-send-little needs-buffering 3
different-operations collective-mismatch 1
different-types type-mismatch 2
unreceived unmatched-message 1
changed-early buffer-changed 1
overlapping buffer-overlap 2
TABLE
check 1 trace
expect ".findings[0] | .site == \"$(site programs/faults.c overlapping)\" and .other.site == \"$(site programs/faults.c pending)\""
