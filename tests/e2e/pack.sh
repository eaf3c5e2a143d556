# A packed trace reads as the original does, loses what is stripped, and can do no harm where it is opened.
source "$(dirname "$0")/harness.sh"
traces=$tests/../traces

reading() {
    mpitrace dump "$1"
    mpitrace info --json "$1"
    mpitrace check --json "$1" || true
}

expect_tidy() {
    [[ -z $(ls -A tmp) && -z $(find . -name '*.draft') ]] || fail "left behind: $(ls -A tmp ./*.draft)"
}

# Packing writes a trace afresh, so this also tries trace_write on every stored trace.
tar xf "$tests/old-versions/1.tar.gz"
run 0 mpitrace pack unsealed
tar xf unsealed.tar.zst -C tmp
expect_valid_otf2 tmp/unsealed
[[ ! -e tmp/unsealed/journal ]] || fail "journals were packed"
rm -r tmp/unsealed unsealed.tar.zst
for trace in "$traces"/*/ by-name unsealed; do
    name=$(basename "$trace")
    run 0 mpitrace pack "$trace"
    reading "$trace" >before
    reading "$name.tar.zst" >after
    cmp before after || fail "$name reads differently when packed"
    run 0 mpitrace pack "$name.tar.zst" --strip names,paths -o "$name.stripped"
    mpitrace check --json "$trace" >>verdicts || true
    mpitrace check --json "$name.stripped" >>stripped-verdicts || true
done
essence='[.verdict, .blame, .call, .rank, .ranks, .nodes, .calls, [.findings[].kind]]'
diff <(jq -c "$essence" verdicts) <(jq -c "$essence" stripped-verdicts) || fail "stripping changed a verdict"
expect_tidy

run 0 tar tvf network-stall.tar.zst
! grep -Ev '^(drwxr-xr-x|-rw-r--r--) 0/0 .* network-stall/' out || fail "a header has an owner or a path"
tar xf network-stall.tar.zst
expect_valid_otf2 network-stall

# Secrets of every kind, some written over a stored trace's texts at the same length.
cp -r "$traces/file-deferred-open-set-view" private
sed -i 's/romio_no_indep_rw/customer_projects/; s/node0/vault/; s/native/mosaic/' private/trace.def
mkdir private/payloads
echo 'the formula' >private/payloads/opaque
truncate -s 80M private/payloads/zeros # compresses better than unpacking allows
run 0 mpitrace pack private --json
expect '.file == "private.tar.zst" and .stripped == [] and ([.reveals[] | {(.what): [.strip, .examples[0]]}] | add |
    .["host names"] == ["names", "vault"] and .["MPI-IO file names"] == ["paths", "deferred-open.dat"] and
    .["info strings"] == ["names", "customer_projects"] and .["object names"] == ["names", "mosaic"] and
    .["payload bytes"][0] == "payloads" and .stacks[0] == "names,paths")'
run 0 mpitrace pack private.tar.zst -o again.tar.zst
tar xOf again.tar.zst again/payloads/zeros | cmp - private/payloads/zeros
rm private/payloads/zeros

# goes TRACE STRIP PATTERN...: each is in the bytes of the packed trace, and not once that is stripped.
goes() {
    local secret
    rm -f whole.tar.zst part.tar.zst
    run 0 mpitrace pack "$1" -o whole.tar.zst
    run 0 mpitrace pack "$1" -o part.tar.zst --strip "$2"
    zstd -qdf whole.tar.zst part.tar.zst
    for secret in "${@:3}"; do
        LC_ALL=C grep -aqzP "$secret" whole.tar || fail "$1 does not have $secret"
        ! LC_ALL=C grep -aqzP "$secret" part.tar || fail "--strip $2 leaves $secret in $1"
    done
}
goes private names vault customer_projects mosaic
goes private paths deferred-open /opt/ /lib/ tests/cases libxml2
run 0 mpitrace pack file-deferred-open-set-view.stripped -o hints.tar.zst
expect_text 'tuning variables .* romio_no_indep_rw=true'
goes private payloads 'the formula'
goes private hashes 'the formula'
goes private all vault customer_projects mosaic deferred-open /opt/ 'the formula'
goes "$traces/two-libraries" names helper_size 'Invalid communicator'
goes "$traces/two-libraries" paths two-libraries 'Invalid communicator'
goes "$traces/network-stall" tuning OMPI_MCA_btl
goes "$traces/file-deferred-open-set-view" tuning romio_no_indep_rw
hash=$(mpitrace dump "$traces/flipped-bit" | sed -En 's/.* hash (..)(..)(..)(..)(..)(..)(..)(..).*/\\x\8\\x\7\\x\6\\x\5\\x\4\\x\3\\x\2\\x\1/p' |
    grep -v x00 | sed -n 1p)
goes "$traces/flipped-bit" hashes "$hash"
expect_text 'without hashes, check cannot find a corrupt-message'
expect_text '^warning: check now says clean, not wrong-answer'
for trace in flipped-bit file-read-all-overlap-sieving allreduce-unsigned-long-min; do
    run 0 mpitrace pack "$trace.tar.zst" --strip all,bounds -o "$trace.bare" --json
    expect '.reveals == [] and (.stripped | index("payload hashes"))'
    run 0 mpitrace dump "$trace.bare"
    ! grep -E 'hash|within' out || fail "$trace keeps hashes or bounds"
done

# Mistakes.
cp private.tar.zst kept
run 2 mpitrace pack private
expect_one_line 'private.tar.zst already exists'
cmp kept private.tar.zst
run 2 mpitrace pack private -o absent/x.tar.zst
expect_one_line 'cannot write absent/x.tar.zst'
run 2 mpitrace pack private --strip names,secrets
expect_one_line "cannot strip 'secrets'"
ln -s ../trace.def private/payloads/link
run 2 mpitrace pack private -o linked.tar.zst
expect_one_line 'link: it is neither a plain file nor a folder'
[[ ! -e linked.tar.zst ]] || fail "half a file was left"
run 0 mpitrace pack --help
expect_text '^example: '

# refused MESSAGE: for ./bad.tar.zst
refused() {
    run 2 mpitrace check bad.tar.zst
    expect_one_line "^mpitrace: bad.tar.zst .*$1"
    expect_tidy
}

# bad_tar MESSAGE ARGUMENT...
bad_tar() {
    tar --zstd -cPf bad.tar.zst "${@:2}"
    refused "$1"
}
for size in 4 100 5000 -1; do
    head -c $size network-stall.tar.zst >bad.tar.zst
    refused 'is truncated'
done
{ head -c -4 network-stall.tar.zst && printf 'sums'; } >bad.tar.zst
refused 'is damaged'
zstd -qf before -o bad.tar.zst
refused 'no whole tar archive'
zstd -dc network-stall.tar.zst >whole.tar
head -c 100000 whole.tar | zstd -q >bad.tar.zst
refused 'no whole tar archive'
mkdir odd
echo text >odd/file
ln -s "$scratch" odd/link
ln odd/file odd/twin
mkfifo odd/pipe
truncate -s 100M odd/holes
bad_tar 'has no trace.otf2' odd/file
bad_tar 'leads out of its folder' --transform "s,.*,$scratch/escaped," odd/file
bad_tar 'leads out of its folder' --transform 's,.*,odd/../../escaped,' odd/file
bad_tar 'odd/link is neither' --transform 's,odd/file,odd/link/escaped,' odd/link odd/file
bad_tar 'odd/twin is neither' odd/file odd/twin
bad_tar 'odd/pipe is neither' odd/pipe
bad_tar 'is there twice' --hard-dereference odd/file odd/file
bad_tar 'outside the one folder' network-stall odd/file
bad_tar 'would unpack to more than' odd/holes
bad_tar 'would unpack to more than' --sparse odd/holes
[[ ! -e escaped ]] || fail "a file got out"
run 2 mpireplay bad.tar.zst
expect_one_line 'bad.tar.zst would unpack'
tar --zstd -cf by-hand.tar.zst ./network-stall
check 1 by-hand.tar.zst

# Unpacking this takes many seconds: it goes on with frames that are skipped, which are holes in the file.
cp network-stall.tar.zst slow.tar.zst
for _ in {1..16}; do
    printf '\x50\x2a\x4d\x18\x00\x00\x00\xf0' >>slow.tar.zst
    truncate -s +$((0xf0000000)) slow.tar.zst
done
mpitrace check slow.tar.zst >out 2>err &
reader=$!
await 30 compgen -G 'tmp/*/trace.otf2' >/dev/null
kill -INT $reader
status=0
wait $reader || status=$?
((status == 130)) || fail "exit status $status after Ctrl-C"
expect_tidy

# The second fault needs a layout and tuning variables, which stripping keeps.
need_debian_12
run 0 mpitrace pack "$traces/reduce-in-place-nonzero-root" --strip all
replay 1 trace.tar.zst debian-mpich
expect '.verdict == "crash" and .reproduced'
replay 1 reduce-root-alone-on-node.stripped debian-mpich -o replayed
expect '.verdict == "wrong-answer"'
expect_tidy
goes replayed hashes 'at offset'
expect_text '^check still says wrong-answer'
run 0 mpitrace pack replayed
cmp <(reading replayed) <(reading replayed.tar.zst) || fail "a replay's findings changed"
