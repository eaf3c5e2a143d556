# From the stored trace of a real library bug, reduce and export make a short C program that fails in the same way on
# the faulty library, and passes on a good one. Argument: the name in cases.tsv.
source "$(dirname "$0")/harness.sh"
# shellcheck source=tests/e2e/exported.sh
source "$tests/e2e/exported.sh"
IFS=$'\t' read -r name verdict _ _ fails_on passes_on _ < <(grep "^$1"$'\t' "$tests/cases/cases.tsv")
[[ $name != *-avx-* ]] || grep -qw avx2 /proc/cpuinfo || skip "the processor has no AVX2"
need_debian_12
ulimit -c 0
use "$fails_on"
limit=800 run 0 mpitrace reduce "$tests/../traces/$name" --mpi "$launcher" --timeout 1 -o small --json
expect ".verdict == \"$verdict\" and .calls <= .original_calls"
jq -r '"\(.original_ranks) ranks and \(.original_calls) calls to \(.ranks) and \(.calls), in \(.replays) replays"' out
expect_valid_otf2 small
run 0 mpitrace export small -o repro.c
wc -l repro.c
(($(wc -l <repro.c) < 150)) || fail "the program is too long"
expect_exported "$verdict" "$fails_on"
expect_exported clean "$passes_on"
