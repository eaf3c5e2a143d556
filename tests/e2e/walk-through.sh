# The manual is true: the walk-through's commands run and print what it shows, the reference is the commands' help,
# and the other pages use only options that exist.
source "$(dirname "$0")/harness.sh"
need_debian_12
ulimit -c 0
docs=$tests/../docs

"$tests/manual/commands" | diff - "$docs/commands.md" >out || fail "run tests/manual/commands >docs/commands.md"

# shellcheck disable=SC2016
while read -ra words; do
    [[ ${words[0]} == mpireplay ]] && command=(mpireplay) || command=("${words[@]:0:2}")
    run 0 "${command[@]}" --help
    for word in "${words[@]}"; do
        [[ $word != -- ]] || break
        [[ $word != --* ]] || expect_text "$word\\b"
    done
done < <(sed -n '/^```sh/,/^```$/s/#.*//; /^```sh/,/^```$/p' "$docs"/*.md "$docs/../README.md" | grep -E '^(mpireplay|mpitrace) ')

cp "$tests/cases/reduce-in-place-nonzero-root.c" app.c
block=text
while IFS= read -r line; do
    case $block:$line in
    text:'```sh') block=commands ;;
    text:'```') block=output ;;
    *:'```') block=text ;;
    output:*) grep -qxF -- "$line" out || fail "expected the line: $line" ;;
    commands:*)
        status=0
        timeout 240 bash -c "$line" >out 2>err </dev/null || status=$?
        case $line in
        *mpiexec*) ((status != 0 && status != 124)) ;;
        mpireplay* | 'mpitrace check'* | 'mpitrace sweep'*) ((status == 1)) ;;
        *) ((status == 0)) ;;
        esac || fail "exit status $status from: $line"
        ;;
    esac
done <"$docs/walk-through.md"
expect_text 'MPI_Reduce' issue.md
replay 1 small.tar.zst debian-mpich
