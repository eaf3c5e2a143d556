# The traces in traces/ still open and show what their README says. They also pin the format versions. Argument: the
# trace.
source "$(dirname "$0")/harness.sh"
use debian-openmpi
trace=$tests/../traces/$1
IFS='|' read -r _ _ _ recorded replayed fails_on fault _ < <(grep -F "| \`$1\` |" "$trace/../README.md" | tr -d ' `')
expect_valid_otf2 "$trace"
mpitrace check --json "$trace" >out || true
expect ".verdict == \"$recorded\""
need_debian_12
faulty=()
[[ $fault == - ]] || { fixture "$fault" && faulty=(--env LD_PRELOAD="$PWD/$fault.so"); }
[[ $1 != *-avx-* ]] || grep -qw avx2 /proc/cpuinfo || skip "the processor has no AVX2"
replay "$([[ $replayed == clean ]] && echo 0 || echo 1)" "$trace" "$fails_on" "${faulty[@]}" --timeout 2 --repeat "$([[ $replayed == clean ]] && echo 1 || echo 100)"
expect ".verdict == \"$replayed\""
