# Colour and progress show on a terminal, and nowhere else.
source "$(dirname "$0")/harness.sh"
use debian-mpich
export TERM=xterm NO_COLOR=''
stuck=$tests/../traces/both-send-first

on_terminal() {
    run "$1" script -qec "$2" /dev/null
}

on_terminal 1 "mpireplay --mpi mpich --timeout 1.5 '$stuck'"
expect_text $'\rreplaying: [0-9]+ s\e\\[K.*\r\e\\[K'
expect_text $'\e\\[1;31mhang\e\\[m: '
NO_COLOR=1 on_terminal 1 "mpitrace check '$stuck'"
expect_text '^hang: '
run 1 mpireplay --mpi mpich --timeout 1.5 "$stuck"
! grep -q $'\e' out err || fail "a terminal's codes went into a file"

use debian-openmpi
run 1 "${mpiexec[@]}" -n 4 mpireplay --timeout 1.5 "$stuck"
expect_text '^hang: '
! grep -q $'\e' out err || fail "a terminal's codes went through the launcher into a file"
