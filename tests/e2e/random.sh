# Generated programs are recorded on one library, and replay clean on another. Where something fails, the program
# must by itself, with no recorder, fail on that library and pass on the other: then it is the library's bug.
# Arguments: the two libraries, the first and the last seed, and "large" or features to draw from.
source "$(dirname "$0")/harness.sh"
# shellcheck source=tests/e2e/generated.sh
source "$tests/e2e/generated.sh"
recording=$1 target=$2 first=$3 last=$4
shift 4
[[ ${1:-} != large ]] || { forms=-DLARGE && shift; }
use "$target"
clean=0

passes_alone() {
    use "$1"
    generate "$seed" "${features[@]}"
    recorder='' start_job nothing "$ranks" ./generated
    finish_job 5
}

# confirm WHAT FAULTY SOUND: the program alone fails on the one library, if not in every run, and passes on the other.
confirm() {
    local runs=0
    while passes_alone "$2"; do
        ((++runs < 10)) || fail "seed $seed: $1 fails, but the program passes on $2"
    done
    echo "seed $seed: $1 fails, and so does the program alone on $2: $(grep -m1 -Ei 'wrong|MPI_|signal|assert' job)"
    passes_alone "$3" || fail "seed $seed: the program fails on both libraries"
}

features=("$@")
for ((seed = first; seed <= last; seed++)); do
    use "$recording"
    generate "$seed" "${features[@]}"
    start_job trace "$ranks" ./generated
    finish_job 15 || { confirm "the recording" "$recording" "$target" && continue; }
    expect_valid_otf2 trace
    shows trace '.verdict == "clean" and .findings == []' || { confirm check "$recording" "$target" && continue; }
    timeout 240 mpireplay trace --mpi "$(target_of "$target")" --json --timeout 5 >out 2>err </dev/null || true
    holds '.verdict | type == "string"' <out || fail "seed $seed: the replay was not tried"
    holds '.verdict == "clean"' <out || { confirm "the replay of $(jq -r .call out)" "$target" "$recording" && continue; }
    expect '.skipped == [] and .unchecked_spaces == 0'
    clean=$((clean + 1))
done
echo "$clean of $((last - first + 1)) are clean"
((2 * clean > last - first)) || fail "most programs fail"
