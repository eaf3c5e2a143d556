# Emulated nodes. Arguments: the library, and the layouts to try.
source "$(dirname "$0")/harness.sh"
use debian-mpich
compile programs/placed.c
record trace 5 ./placed by-node
target=$1
shift

# The replay's own trace says where its ranks were, and that the split by node kept its five members.
for layout in "$@"; do
    replay 0 trace "$target" --layout "$layout" -o "as-$layout"
    expect ".verdict == \"clean\" and .layout == \"$layout\" and .emulated and .recorded_layout == \"1x5\""
    run 0 mpitrace dump "as-$layout" --function Comm_size --ranks 4
    [[ $(grep -c 'size=5' out) == 2 ]] || fail "a communicator lost members"
done
[[ -z $(find "$TMPDIR" -name '*mpireplay*') ]] || fail "temporary files were left behind"

# That trace was recorded on several nodes, so they are the default.
replay 0 "as-$layout" "$target"
expect ".layout == \"$layout\" and .recorded_layout == \"$layout\""
