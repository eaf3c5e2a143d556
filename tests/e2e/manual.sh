# Every command has help with an example, an installed man page that says the same, and completion.
source "$(dirname "$0")/harness.sh"
cmake --install "$build" --component Unspecified --prefix prefix >/dev/null
export PATH=$PWD/prefix/bin:${PATH#*:} LC_ALL=C MANWIDTH=200
unset MANPATH
# shellcheck source=/dev/null
source prefix/share/bash-completion/completions/mpitrace
cmp prefix/share/bash-completion/completions/{mpitrace,mpireplay}

# offers WORD...: what Tab offers for the last word.
offers() {
    local COMP_WORDS=("$@") COMP_CWORD=$(($# - 1)) COMPREPLY=() function
    function=$(complete -p "$1" | grep -o '_mpi[a-z_]*')
    "$function" "$1" "${*: -1}" "${*: -2:1}"
    echo "${COMPREPLY[*]}"
}

expect_offers() {
    [[ $(offers "${@:2}") == "$1" ]] || fail "Tab after '${*:2}' offers '$(offers "${@:2}")', not '$1'"
}

words_of() {
    tr -s ' \n' '\n' | sed 's/:$//' | grep -vxE 'usage|example' | sort -u
}

mapfile -t verbs < <(sed -n 's/^int verb_\([a-z]*\)(.*/\1/p' "$tests/../tools/verbs.h" | sort)
expect_offers "${verbs[*]}" mpitrace ''
for command in mpireplay mpitrace "${verbs[@]/#/mpitrace }"; do
    read -ra words <<<"$command"
    run 0 "${words[@]}" --help
    expect_text "^example: $command "
    mv out help
    run 0 man --warnings "${command/ /-}"
    [[ ! -s err ]] || fail "the page of $command is malformed"
    lost=$(comm -23 <(words_of <help) <(words_of <out))
    [[ -z $lost ]] || fail "the page of $command lacks: $lost"

    offered=$(offers "${words[@]}" -)
    while read -r option; do
        [[ " $offered " == *" $option "* ]] || fail "Tab after $command does not offer $option"
    done < <(awk '/^  -/ { print $1 }' help)
    for option in $offered; do
        "${words[@]}" "$option" >out 2>err || true
        ! grep -q 'unknown option' err || fail "Tab after $command offers $option, which it does not take"
    done
done
expect_offers 'record reduce report' mpitrace re
expect_offers 'diff doctor dump' mpitrace help d
expect_offers --layout mpitrace reduce run1 --lay
expect_offers '' mpitrace check run
expect_offers mpiexec.hydra mpitrace record -- mpiexec.hy
expect_offers '' mpitrace record -- mpiexec -

run 0 man librecord
while read -r setting; do
    expect_text "^ +$setting\\b"
done < <(grep -rhoE 'getenv\("MPIRECORD_[A-Z_]+' "$tests/../recorder" | cut -d'"' -f2)
expect_text '^ +MPIRECORD_DIR'

run 0 mpitrace help pack
expect_text '^usage: mpitrace pack'
run 2 mpitrace help frobnicate
expect_one_line 'unknown verb frobnicate'
for command in mpireplay mpitrace; do
    run 0 $command --version
    expect_text "^$command [0-9]+\\.[0-9]+\\.[0-9]+\$"
done
