"""rename.py TRACE COPY: copies a trace of faults.c, and gives its host, library and code hostile names."""
import shutil
import sys
from pathlib import Path

MARKUP = "</script><img src=x onerror=alert(1)><!-- ``` | \"'\\ [a](b) &amp;"
NAMES = {
    b"node0": "host",
    b"Open MPI 4.1.4": "library",
    b"/opt/app/faults": "program",
    b"send_then_receive": "function",
    b"faults.c": "file",
}
CHUNK_HEADER, STRING_RECORD, FIRST_DEFINITION, LONG_RECORD = 18, 10, 5, 255


def hostile(word: str) -> bytes:
    # A file's name is shown from its last slash on.
    markup = MARKUP.replace("/", "") if word == "file" else MARKUP
    return f"`{word}{markup}\x1b[2J".encode() + b"\xff"


def renamed(definitions: bytes) -> bytes:
    """OTF2's records are a kind, a length in one byte or nine, and that many bytes."""
    result, at = definitions[:CHUNK_HEADER], CHUNK_HEADER
    while definitions[at] >= FIRST_DEFINITION:
        kind, length, at = definitions[at], definitions[at + 1], at + 2
        if length == LONG_RECORD:
            length, at = int.from_bytes(definitions[at:at + 8], "little"), at + 8
        body, at = definitions[at:at + length], at + length
        for name, word in NAMES.items() if kind == STRING_RECORD else ():
            body = body.replace(name, hostile(word))
        result += bytes([kind, LONG_RECORD]) + len(body).to_bytes(8, "little") + body
    return result + definitions[at:]


if __name__ == "__main__":
    path = Path(shutil.copytree(sys.argv[1], sys.argv[2]), "trace.def")
    path.write_bytes(renamed(path.read_bytes()))
