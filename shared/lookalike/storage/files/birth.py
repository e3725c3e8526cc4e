"""When a file was made, which tells it from an earlier file that had the same inode."""

import ctypes
import os
import struct

# From Linux's statx(2), for which Python has no function.
_STATX = getattr(ctypes.CDLL(None), "statx", None)
_AT_EMPTY_PATH, _STATX_BTIME, _STATX_BYTES, _BTIME_OFFSET = 0x1000, 0x800, 256, 80


def existed_at(descriptor: int, stamp: str) -> bool:
    """Whether an open file was there when a stamp was taken. False if its disk does not say."""
    # A stamp ends with a time of the disk's own, so it does not matter if that clock is wrong.
    born, seen = _birth_ns(descriptor), stamp.partition("/")[0].rpartition(":")[2]
    return born > 0 and seen.isdigit() and born <= int(seen)


def _birth_ns(descriptor: int) -> int:
    if not _STATX:
        return int(getattr(os.fstat(descriptor), "st_birthtime", 0) * 1e6) * 1000
    found = ctypes.create_string_buffer(_STATX_BYTES)
    failed = _STATX(descriptor, b"", _AT_EMPTY_PATH, _STATX_BTIME, found)
    if failed or not struct.unpack_from("I", found)[0] & _STATX_BTIME:
        return 0
    seconds, nanoseconds = struct.unpack_from("qI", found, _BTIME_OFFSET)
    return int(seconds * 10**9 + nanoseconds)
