# Only the first thread's calls are recorded by their precedents, so another's show what those must be.
# Argument: the library.
source "$(dirname "$0")/harness.sh"
use "$1"
compile programs/recurring.c -pthread -no-pie

# Without times and threads, and without the numbers of handles, which each thread takes in its own order.
calls_of() {
    mpitrace dump "$1" | sed -E 's/^([0-9]+ #[0-9]+) [0-9.]+/\1/; s/; thread 1//; s/(request|type)[0-9]+/\1/g' | sort -s -n -k1,1
}

for thread in main other; do
    record $thread 2 ./recurring $thread
    calls_of $thread >$thread.calls
done
(($(wc -l <main.calls) > 100000)) || fail "calls are missing"
diff main.calls other.calls >out || fail "the threads' records differ"
