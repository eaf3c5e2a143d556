# Random datatype trees give the same bytes in our engine as in the library's. Argument: the library.
source "$(dirname "$0")/harness.sh"
use "$1"
run 0 "${mpiexec[@]}" -n 1 "$build/tests/random-datatypes-${1#debian-}" "${SEED:-1}" 20000
expect_text '^20000 trees agree'
