"""Checks the Markdown and the JSON for Perfetto that report.sh has written into this folder."""
import json
import re
import unittest
from collections import Counter
from pathlib import Path

from rename import MARKUP


def events(name, phase):
    document = json.loads(Path(name + ".json").read_text(encoding="utf-8"))
    return [event for event in document["traceEvents"] if event["ph"] == phase]


def nanoseconds(event, key):
    return round(event[key] * 1000)


def prose(markdown):
    """What is left outside fenced blocks and code spans, by CommonMark's rules."""
    markdown = re.sub(r"(?ms)^(`{3,})[^`\n]*\n.*?^ {0,3}\1`* *$", "", markdown)
    return re.sub(r"(?<!`)(`+)(?!`).*?(?<!`)\1(?!`)", "", markdown)


class Documents(unittest.TestCase):
    def test_hostile_names_stay_code_in_markdown(self):
        markdown = Path("hostile.md").read_text(encoding="utf-8")
        for word in ("host", "library", "program", "function"):
            self.assertIn(word + MARKUP, markdown)
        self.assertNotIn("\x1b", markdown)
        self.assertNotRegex(prose(markdown), r"[`|]|script|onerror")
        self.assertIn("### How to reproduce it", prose(markdown))

    def test_hostile_names_stay_strings_in_json(self):
        self.assertIn("host" + MARKUP + "?[2J?", events("hostile", "M")[0]["args"]["name"])
        self.assertRegex(events("hostile", "X")[-1]["args"]["site"], r"^`file<script><img .*:27$")

    def test_calls_have_arguments_and_sites(self):
        send, = [call for call in events("both-send-first", "X")
                 if call["name"] == "MPI_Send" and call["pid"] == 1]
        self.assertLessEqual({"dest": 1, "comm": "MPI_COMM_WORLD", "site": "faults.c:27", "call": 4,
                              "unfinished": 1}.items(), send["args"].items())
        self.assertGreater(send["dur"], 1.5e6)
        self.assertEqual([mark["args"]["ending"] for mark in events("both-send-first", "i")], ["killed"] * 4)

    def test_each_rank_has_a_track(self):
        tracks = Counter((call["pid"], call["tid"]) for call in events("grid", "X"))
        self.assertEqual(list(tracks.values()), [9 + 12 * 5] * 12)
        named = {(note["pid"], note["tid"]) for note in events("grid", "M") if note["name"] == "thread_name"}
        self.assertEqual(named, set(tracks))

    def test_arrows_lead_from_sends_to_waits(self):
        calls, starts, ends = (events("grid", phase) for phase in "Xsf")
        self.assertEqual(len({start["id"] for start in starts}), 12 * 5 * 4)

        def call_around(flow):
            call, = [call for call in calls if call["tid"] == flow["tid"] and
                     0 <= nanoseconds(flow, "ts") - nanoseconds(call, "ts") < nanoseconds(call, "dur")]
            return call

        self.assertEqual([start["id"] for start in starts], [end["id"] for end in ends])
        for start, end in zip(starts, ends):
            send, wait = call_around(start), call_around(end)
            self.assertEqual((send["name"], wait["name"]), ("MPI_Send", "MPI_Waitall"))
            self.assertEqual(send["args"]["dest"], wait["pid"] - 1)
            self.assertLess(start["ts"], end["ts"])


if __name__ == "__main__":
    unittest.main()
