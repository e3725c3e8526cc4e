"""The boxes of ISO/IEC 14496-12, in which AVIF and JPEG XL files are laid out."""

import struct
from collections.abc import Iterator


def boxes(data: memoryview) -> Iterator[tuple[bytes, memoryview]]:
    while len(data) >= 8:
        size, kind = struct.unpack_from(">I4s", data)
        start = 8
        if size == 1:
            size, start = int.from_bytes(data[8:16]), 16
        size = max(size or len(data), start)
        yield kind, data[start:size]
        data = data[size:]
