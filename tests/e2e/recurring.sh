# Calls from a callback are not recorded by their precedents, so they show what those must be.
# Argument: the library.
source "$(dirname "$0")/harness.sh"
use "$1"
compile programs/recurring.c -pthread -no-pie

# Without times and threads. Each thread numbers handles in its own order, so a request goes by the call that made it.
# A full window ends a count of polls, so those between two other calls are added up.
calls_of() {
    mpitrace dump "$1" | sed -E 's/^([0-9]+ #[0-9]+) [0-9.]+/\1/; s/ +/ /g; s/; thread 1//; /create_keyval/d; s/type[0-9]+/type/g' | awk '
        match($0, /newrequest=request[0-9]+/) { maker[$1, substr($0, RSTART + 11, RLENGTH - 11)] = $2 }
        { while (match($0, /request[0-9]+/)) sub(/request[0-9]+/, "of" maker[$1, substr($0, RSTART, RLENGTH)]) }
        !/flag=0|outcount=0/ { last[$1] = $2; print; next }
        { times = match($0, /; [0-9]+ times/) ? substr($0, RSTART + 2) + 0 : 1; sub(/; [0-9]+ times/, ""); $2 = last[$1]; polls[$0] += times }
        END { for (poll in polls) print poll, polls[poll] }' | sort
}

for way in callback main other; do
    record $way 2 ./recurring $way
    calls_of $way >$way.calls
    diff callback.calls $way.calls >out || fail "the records of the $way thread differ"
done
(($(wc -l <main.calls) > 50000)) || fail "calls are missing"

record wide 1 ./recurring wide
added=$(sed -n 's/^added //p' job)
((${added:?} < 16384)) || fail "polls of long lists took $added KiB"
