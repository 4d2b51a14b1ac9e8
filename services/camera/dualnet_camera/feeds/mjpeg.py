"""Finds the JPEGs in a stream by their own structure, as cameras get the framing wrong."""

import re
from collections.abc import Iterable, Iterator

START = b"\xff\xd8\xff"
MARKER = re.compile(rb"\xff[^\x00\x01\xd0-\xd7\xff]")
START_CODE, END_CODE = 0xD8, 0xD9
MOST_BYTES = 2**25


def jpegs_in(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Each as soon as its last byte has come. Ends if a stretch of `MOST_BYTES` holds none."""
    data, start, at = bytearray(), -1, 0
    for chunk in chunks:
        data += chunk
        while marker := MARKER.search(data, at):
            code, after = data[marker.end() - 1], marker.end()
            if code == START_CODE:  # If one had begun, it was cut short.
                start, at = marker.start(), after
            elif start < 0:
                at = after
            elif code == END_CODE:
                yield bytes(data[start:after])
                data, start, at = data[after:], -1, 0
            elif len(data) < after + 2:
                break
            else:  # A segment may hold a thumbnail, which is a JPEG too.
                at = after + int.from_bytes(data[after : after + 2])
        else:
            at = max(at, len(data) - 1)
        if len(data) > MOST_BYTES:
            return
