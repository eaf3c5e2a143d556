# For tests that run the programs of tests/random/. Sourced after the harness.
# shellcheck shell=bash disable=SC2034,SC2154
gcc -O1 "$tests/random/generate.c" -o generator

# generate SEED [FEATURE...]: builds ./generated for the library in use, with the flag in $forms. Sets $ranks.
generate() {
    local source
    if mkdir "work-$mpi" 2>/dev/null; then
        for source in "$tests"/random/*.c; do
            [[ $source == */generate.c ]] || c_compiler -w -g ${forms:+"$forms"} -c "$source" -o "work-$mpi/${source##*/}.o"
        done
    fi
    rm -f random-*.data*
    ./generator "$@" >generated.c
    ranks=$(awk 'NR == 1 { print $3 }' generated.c)
    c_compiler -w -g -I"$tests/random" generated.c "work-$mpi"/*.o -o generated -pthread
}

# finish_job SECONDS: whether the job succeeds within that time. It is over afterwards.
finish_job() {
    local deadline=$((SECONDS + $1))
    until has_ended "$job"; do
        ((SECONDS < deadline)) || { kill_job && return 1; }
        sleep 0.02
    done
    wait "$job"
}
