# What the end-to-end tests share. A test is a script that sources this, and is run as: SCRIPT BUILD_FOLDER [ARG...]
# It runs in a scratch folder and, where the system allows, in namespaces of its own: its MPI traffic stays on
# loopback, and no rank outlives it.
# shellcheck shell=bash disable=SC2034
set -euo pipefail

if [[ -z ${TEST_ISOLATED:-} ]]; then
    export TEST_ISOLATED=no
    isolate=(unshare --net --pid --fork --kill-child --mount-proc --uts)
    ((EUID == 0)) || isolate+=(--map-root-user)
    if "${isolate[@]}" ip link set lo up 2>/dev/null; then
        TEST_ISOLATED=yes exec "${isolate[@]}" bash "$0" "$@"
    fi
fi
if [[ $TEST_ISOLATED == yes ]]; then
    ip link set lo up
    mount -t tmpfs tmpfs /dev/shm # killed jobs leave their shared memory behind
fi

tests=$(realpath "$(dirname "${BASH_SOURCE[0]}")/..")
build=$(realpath "$1")
shift
export PATH=$build/bin:$PATH OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_rmaps_base_oversubscribe=1
export OMPI_MCA_btl_tcp_if_include=lo OMPI_MCA_oob_tcp_if_include=lo OMPI_MCA_plm_rsh_agent=false HYDRA_IFACE=lo
recorder=$build/lib/librecord.so
yielder=$build/lib/mpireplay/libyield.so
scratch=$(mktemp -d)
trap '[[ -z ${job:-} ]] || has_ended "$job" || kill_job; rm -rf "$scratch"' EXIT
cd "$scratch"
mkdir tmp
export TMPDIR=$scratch/tmp

fail() {
    echo "FAILED at ${BASH_SOURCE[-1]##*/}:${BASH_LINENO[-2]}: $*" >&2
    for file in out err job; do
        [[ ! -s $file ]] || { echo "--- $file"; head -c 5000 $file; } >&2
    done
    exit 1
}

skip() {
    echo "skipped: $*"
    exit 77
}

# The launcher of debian-mpich, debian-openmpi, or a conda-forge build that tests/fetch-mpis has installed.
launcher_of() {
    if [[ $1 == debian-* ]]; then
        command -v "mpiexec.${1#debian-}"
    else
        command -v "${MPI_VERSIONS:-$HOME/.cache/mpi-versions}/${1%-abi}/bin/mpiexec"
    fi
}

# What --mpi is given for it. With "-abi" at its end, the name stands for the build with MPI-5's standard ABI.
target_of() {
    local found
    found=$(launcher_of "$1") || return
    [[ $1 != *-abi ]] || found=${found%/bin/*}/lib/libmpi_abi.so
    echo "$found"
}

# use MPI: selects the library that programs are compiled for and run on.
use() {
    mpi=$1
    launcher=$(launcher_of "$mpi") || skip "$mpi is not installed"
    mpiexec=("$launcher")
    [[ $mpi != *openmpi* ]] || mpiexec+=(--allow-run-as-root --oversubscribe)
    [[ $mpi != impi-* ]] || mpiexec=(env I_MPI_ROOT="${launcher%/bin/*}" PATH="${launcher%/*}:$PATH" "$launcher")
}

# For tests that need the bugs of Debian 12's libraries.
need_debian_12() {
    grep -q '^VERSION_CODENAME=bookworm' /etc/os-release || skip "the system's MPI libraries have other bugs"
}

# c_compiler ARGUMENT...: that of the library in use. Intel's run-time package has no header; it has MPICH's ABI.
c_compiler() {
    local prefix=${launcher%/bin/*}
    case $mpi in
    debian-*) "mpicc.${mpi#debian-}" "$@" ;;
    *-abi) gcc -DMPI_ABI "$@" -I"$prefix/include" -L"$prefix/lib" -Wl,-rpath,"$prefix/lib" -lmpi_abi ;;
    impi-*) gcc "$@" -I"/usr/include/$(gcc -dumpmachine)/mpich" -L"$prefix/lib" -Wl,-rpath,"$prefix/lib" -lmpi ;;
    *) gcc "$@" -I"$prefix/include" -L"$prefix/lib" -Wl,-rpath,"$prefix/lib" -lmpi ;;
    esac
}

fortran_compiler() {
    local prefix=${launcher%/bin/*}
    case $mpi in
    debian-*) "mpif90.${mpi#debian-}" "$@" ;;
    *) gfortran -fallow-argument-mismatch "$@" -I"$prefix/include" -L"$prefix/lib" -Wl,-rpath,"$prefix/lib" -lmpifort -lmpi ;;
    esac
}

# compile SOURCE [FLAG...]: makes a program named after the source, which is relative to tests/.
compile() {
    local source=$tests/$1 name=${1##*/} compiler=c_compiler
    shift
    [[ $source != *90 ]] || compiler=fortran_compiler
    [[ $source != *.cpp ]] || compiler=mpicxx.${mpi#debian-}
    "$compiler" -w -g -D_GNU_SOURCE "$source" -o "${name%.*}" "$@"
}

# fixture NAME [FLAG...]: builds ./NAME.so, to be preloaded. It must not pull an MPI library in by itself.
fixture() {
    local headers
    read -ra headers < <(pkg-config --cflags "$([[ $mpi == *openmpi* ]] && echo ompi-c || echo mpich)")
    gcc -g -D_GNU_SOURCE -shared -fPIC "${headers[@]}" "$tests/fixtures/$1.c" -o "$1.so" "${@:2}"
}

# run STATUS COMMAND...: the output goes to ./out and ./err.
run() {
    local wanted=$1 status=0
    shift
    timeout -k 5 "${limit:-240}" "$@" >out 2>err </dev/null || status=$?
    [[ $status == "$wanted" ]] || fail "exit status $status, not $wanted, from: $*"
}

# start_job TRACE RANKS PROGRAM...: records in the background, with $above and $preload around the
# recorder. Output goes to ./job.
start_job() {
    local trace=$1 ranks=$2
    shift 2
    rm -rf "$trace"
    "${mpiexec[@]}" -n "$ranks" env MPIRECORD_DIR="$trace" LD_PRELOAD="${above:+$above:}$recorder:$yielder${preload:+:$preload}" "$@" \
        >job 2>&1 </dev/null &
    job=$!
}

descendants() {
    local child
    for child in $(pgrep -P "$1"); do
        echo "$child"
        descendants "$child"
    done
}

# Waits until none of these processes holds anything open any more.
await_death() {
    local pid
    for pid in "$@"; do
        while [[ -n $(ls "/proc/$pid/fd" 2>/dev/null) || $(find "/proc/$pid/task" -mindepth 1 -maxdepth 1 2>/dev/null | wc -l) -gt 1 ]]; do
            sleep 0.01
        done
    done
}

# Ends the job as a batch system would: by SIGKILL to all of it.
kill_job() {
    local pids
    mapfile -t pids < <(descendants "$job")
    kill -KILL "$job" "${pids[@]}" 2>/dev/null || true
    wait "$job" 2>/dev/null || true
    await_death "${pids[@]}"
}

# await SECONDS COMMAND...: until the command succeeds.
await() {
    local deadline=$((SECONDS + $1))
    shift
    until "$@"; do
        ((SECONDS < deadline)) || fail "gave up waiting for: $*"
        sleep 0.05
    done
}

# holds FILTER: whether the input is one JSON value that meets a jq condition.
holds() {
    [[ $(jq "def has_kind(k): any(.findings[]; .kind == k); def finding(k): first(.findings[] | select(.kind == k)); $1") == true ]]
}

has_ended() {
    ! kill -0 "$1" 2>/dev/null
}

is_settled() {
    mpitrace info --json "$1" 2>/dev/null | holds '.endings | all(. != "running")'
}

# record_ending TRACE RANKS PROGRAM...: for a job that ends by itself, in any way. Sets $job_status.
record_ending() {
    start_job "$@"
    await "${limit:-240}" has_ended "$job"
    job_status=0
    wait "$job" || job_status=$?
    await 30 is_settled "$1"
}

# record TRACE RANKS PROGRAM...: for a job that must succeed.
record() {
    record_ending "$@"
    ((job_status == 0)) || fail "the job ended with status $job_status: $*"
}

shows() {
    { mpitrace check --json "$1" 2>/dev/null || true; } | holds "$2"
}

# record_hang TRACE RANKS PROGRAM...: kills the job once `check` sees it hang and it has saved its stacks.
record_hang() {
    start_job "$@"
    await 120 shows "$1" '.verdict == "hang" and .running and (.stack | length > 0)'
    sleep 0.5 # for the heartbeats of the other ranks
    kill_job
}

# replay STATUS TRACE MPI [OPTION...]: the JSON goes to ./out.
replay() {
    local status=$1 trace=$2 target
    target=$(target_of "$3") || skip "$3 is not installed"
    shift 3
    run "$status" mpireplay "$trace" --mpi "$target" --json "$@"
}

check() {
    run "$1" mpitrace check --json "$2"
}

# expect FILTER: a jq condition on ./out.
expect() {
    holds "$1" <out || fail "expected $1"
}

expect_text() {
    grep -Eq -- "$1" "${2:-out}" || fail "expected /$1/ in ${2:-out}"
}

expect_one_line() {
    [[ $(wc -l <err) == 1 && ! -s out ]] || fail "expected one line on stderr and nothing on stdout"
    expect_text "$1" err
}

expect_valid_otf2() {
    otf2-print --silent -Werror "$1/trace.otf2" >/dev/null || fail "otf2-print rejects $1"
}

# expect_clean_everywhere TRACE [MPI...]: on Debian's two libraries, and on those named.
expect_clean_everywhere() {
    local target
    for target in debian-mpich debian-openmpi "${@:2}"; do
        replay 0 "$1" "$target"
        expect '.verdict == "clean" and .skipped == [] and .checked_bytes > 0 and .reproduced == null'
    done
}

# site SOURCE MARK: "file.c:12", for the line that ends in that comment.
site() {
    echo "${1##*/}:$(grep -nE "(/\* $2 \*/|! $2)\$" "$tests/$1" | cut -d: -f1)"
}
