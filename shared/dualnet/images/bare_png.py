"""Tells a PNG that can be stored as it came, far sooner than Pillow could load it."""

import re
import zlib

START = re.compile(
    rb"(?s)\x89PNG\r\n\x1a\n\0\0\0\r(IHDR(.{4})(.{4})\x08\x02\0\0\0)(.{4})(.{4})IDAT"
)
END = b"\0\0\0\0IEND\xaeB`\x82"
CHECKSUM_BYTES = 4
LAST_FILTER = 4


def is_bare_png(file: bytes, largest_area: int) -> bool:
    """Whether it is whole, is of 8-bit colour, and has nothing in it but one chunk of pixels."""
    if not (start := START.match(file)):
        return False
    width, height, header_checksum, length = map(int.from_bytes, start.groups()[1:])
    row, end = 1 + 3 * width, start.end() + length  # A row starts with the number of its filter.
    if not 0 < width * height <= largest_area or length > 2 * row * height + 100:
        return False
    if zlib.crc32(start[1]) != header_checksum or file[end + CHECKSUM_BYTES :] != END:
        return False
    if zlib.crc32(file[start.end() - len(b"IDAT") : end]) != int.from_bytes(file[end : -len(END)]):
        return False
    stream = zlib.decompressobj()
    try:
        rows = stream.decompress(file[start.end() : end], row * height + 1)
    except zlib.error:
        return False
    is_whole = stream.eof and not stream.unused_data and len(rows) == row * height
    return is_whole and max(rows[::row]) <= LAST_FILTER
