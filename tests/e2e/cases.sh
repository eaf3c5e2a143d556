# A real library bug is recorded with default settings, and the program is deleted. The trace then gives the
# listed verdict on the faulty library, and is clean on a good one. Argument: the name in cases.tsv.
source "$(dirname "$0")/harness.sh"
IFS=$'\t' read -r name verdict ranks settings fails_on passes_on _ < <(grep "^$1"$'\t' "$tests/cases/cases.tsv")
[[ $name != *-avx-* ]] || grep -qw avx2 /proc/cpuinfo || skip "the processor has no AVX2"
read -ra settings <<<"${settings#-}"
need_debian_12
use "$fails_on"
compile "cases/$name.c"
if [[ $verdict == hang ]]; then
    record_hang trace "$ranks" env "${settings[@]}" "./$name"
else
    record_ending trace "$ranks" env "${settings[@]}" "./$name"
    ((job_status != 0)) || fail "the program itself does not fail"
fi
rm "$name"
replay 1 trace "$fails_on" --timeout 3
expect ".verdict == \"$verdict\" and .blame != \"application\" and .reproduced != false"
[[ $verdict == wrong-answer ]] || expect '.reproduced and .recorded == .verdict'
replay 0 trace "$passes_on"
expect '.verdict == "clean" and .skipped == []'
