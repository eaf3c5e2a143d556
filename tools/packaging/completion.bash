#!/bin/bash
# Completion for mpireplay and mpitrace. Verbs and options come from --help, and the rest are file names.

# The options in the usage line and the table of a command's help.
_mpireplay_options() {
    local help
    help=$("$@" --help 2>/dev/null) || return
    echo --help
    sed -nE 's/^usage: //p; s/^  (-([^ ]| [^ ])*).*/\1/p' <<<"$help" | tr -s '[], ' '\n' | grep -E '^--?[a-z]'
    [[ $help != *"mpireplay's other options"* ]] || _mpireplay_options "${1%mpitrace}mpireplay"
}

_mpireplay_complete() {
    local command=${1/#\~\//$HOME/} word=$2 choices='' before=" ${COMP_WORDS[*]:1:COMP_CWORD-1} "
    if [[ $before == *' -- '* ]]; then
        [[ $before != *' -- ' ]] || choices=$(compgen -c -- "$word")
    elif [[ $command == *mpireplay ]]; then
        [[ $word != -* ]] || choices="--version $(_mpireplay_options "$command")"
    elif [[ $COMP_CWORD == 1 || $before == ' help ' ]]; then
        choices=$("$command" --help 2>/dev/null | awk '/^  [a-z]/ { print $1 }')
        [[ $word != -* ]] || choices='--help --version'
    elif [[ $word == -* ]]; then
        choices=$(_mpireplay_options "$command" "${COMP_WORDS[1]}")
    fi
    mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word" | sort -u)
}

complete -o default -F _mpireplay_complete mpireplay mpitrace
