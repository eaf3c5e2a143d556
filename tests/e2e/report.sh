# mpitrace report and the export for Perfetto, on stored and generated traces. A browser shows the pages.
source "$(dirname "$0")/harness.sh"
traces=$tests/../traces
python=(/usr/bin/python3 -B)

"$build/tests/generate-trace" grid 3 4 5
"$build/tests/generate-trace" large 13 20 10
"${python[@]}" "$tests/report/rename.py" "$traces/both-send-first" hostile

for trace in "$traces"/*/; do
    run 0 mpitrace report "$trace"
    run 0 mpitrace report "$trace" -o "$(basename "$trace").md"
    run 0 mpitrace export "$trace" -o "$(basename "$trace").json"
done
jq -es 'all(.traceEvents | any(.ph == "X"))' ./*.json >/dev/null || fail "an export is not JSON, or has no calls"
for trace in grid hostile; do
    run 0 mpitrace report $trace/trace.otf2
    expect_text "^wrote $trace.html$"
    run 0 mpitrace report $trace -o $trace.md
    run 0 mpitrace export $trace -o $trace.json
done
run 0 mpitrace report large --calls 5200
(($(stat -c %s large.html) < 1000000)) || fail "the page holds more than its excerpt"
run 0 mpitrace report "$traces/persistent-gather-stale-data" --calls 16 -o excerpt.html

# An excerpt is a part of the whole, with three quarters of it up to the finding, wherever in the run that is.
timeline_of() {
    run 0 mpitrace report ring --calls "$1" -o ring.html
    sed -n 's|^<script type="application/json" id="facts">\(.*\)</script>$|\1|p' ring.html | jq '.timeline | .texts as $texts |
        (.calls | map(.[:6] + [$texts[.[7]]])) as $calls |
        {$calls, focus: $calls[.focus], messages: .messages | map([$calls[.[0], .[1]], .[2:]]) | sort}' >"$2"
}
use debian-mpich
compile programs/late-overlap.c
for rounds in "500 500" "500 1500" "1500 500" "1960 1960"; do
    rm -rf ring
    read -r first second <<<"$rounds"
    record ring 2 ./late-overlap "$first" "$second"
    timeline_of 40000 whole.json
    for calls in 4 800; do
        timeline_of $calls part.json
        jq -es '.[0] as $whole | .[1] | (.calls | INDEX(tojson)) as $shown | .focus[3] as $focus |
            ([.calls[] | select(.[0] == 0)[3]]) as $own | ($own | length) as $share |
            (.calls | length) == '$calls' and .focus == $whole.focus and .focus[0] == 0 and
            $own == [range($focus + 1 - $share * 3 / 4; $focus + 1 + $share / 4)] and
            .calls == [$whole.calls[] | select($shown[tojson])] and
            .messages == [$whole.messages[] | select($shown[.[0] | tojson] and $shown[.[1] | tojson])]' \
            whole.json part.json >/dev/null || fail "the excerpt of $calls calls is wrong for rounds $rounds"
    done
done

# A bug report has what the trace knows, and asks for the rest.
for text in "^# Hang in .MPI_Send. on 60 ranks" "Open MPI 4.1.4" "OMPI_MCA_btl=self,tcp" "Layout: .1x60" \
    "^hang: 6 of 60 ranks are stalled" "^buffer-overlap: " "Operating system.*FILL IN" "git submodule status" \
    "^mpireplay .*network-stall" "^mpitrace pack " "^mpitrace reduce " "^mpitrace export "; do
    expect_text "$text" network-stall.md
done
expect_text "mpiexec -info" unpack-empty-type.md
expect_text "fault in the application" short-buffer.md
expect_text "^# No failure recorded" grid.md

# Only a report that nobody has edited is replaced.
run 0 mpitrace report hostile -o grid.md
expect_text "^# Hang" grid.md
echo "my answers" | tee notes.html >>grid.md
for precious in grid.md notes.html; do
    run 2 mpitrace report grid -o $precious
    expect_one_line "$precious exists"
    expect_text "my answers" $precious
done
ln -s grid.html link.html
run 2 mpitrace report grid -o link.html
expect_one_line "not a plain file"

run 2 mpitrace report grid -o grid.pdf
expect_one_line "end its name in .html or .md"
run 2 mpitrace report grid -o absent/grid.html
expect_one_line "cannot write absent/grid.html"
run 2 mpitrace report grid --calls 0
expect_one_line "takes a number"
cp -r grid damaged
rm damaged/trace/3.evt
run 2 mpitrace report damaged
expect_one_line damaged
[[ ! -e damaged.html && -z $(find . -name '*.draft') ]] || fail "a report that failed left a file"
run 0 mpitrace report --help
expect_text "^example: "

run 0 "${python[@]}" "$tests/report/documents.py"
if ! command -v chromedriver >/dev/null || ! "${python[@]}" -c "import selenium" 2>/dev/null; then
    skip "the pages need chromium, chromium-driver and python3-selenium"
fi
# Chromium keeps files in the home folder.
HOME=$scratch run 0 "${python[@]}" "$tests/report/pages.py"
