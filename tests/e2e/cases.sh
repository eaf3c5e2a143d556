# A real library bug is recorded with default settings, and the program is deleted. The trace then gives the
# listed verdict on the faulty library, and is clean on a good one. A race is recorded where it cannot
# happen, and replayed until it does. Argument: the name in cases.tsv.
source "$(dirname "$0")/harness.sh"
IFS=$'\t' read -r name verdict ranks settings fails_on passes_on every_run _ < <(grep "^$1"$'\t' "$tests/cases/cases.tsv")
[[ $name != *-avx-* ]] || grep -qw avx2 /proc/cpuinfo || skip "the processor has no AVX2"
read -ra settings <<<"${settings#-}"
need_debian_12
use "$([[ $every_run == yes ]] && echo "$fails_on" || echo "$passes_on")"
compile "cases/$name.c"
if [[ $every_run == no ]]; then
    record trace "$ranks" env "${settings[@]}" "./$name"
elif [[ $verdict == hang ]]; then
    record_hang trace "$ranks" env "${settings[@]}" "./$name"
else
    record_ending trace "$ranks" env "${settings[@]}" "./$name"
    ((job_status != 0)) || fail "the program itself does not fail"
fi
rm "$name"
replay 1 trace "$fails_on" --timeout 3 --repeat "$([[ $every_run == yes ]] && echo 1 || echo 100)"
expect ".verdict == \"$verdict\" and .blame != \"application\" and .reproduced != false"
[[ $verdict == wrong-answer || $every_run == no ]] || expect '.reproduced and .recorded == .verdict'
replay 0 trace "$passes_on"
expect '.verdict == "clean" and .skipped == []'
