"""On a stack's PYTHONPATH, this gives its workers a decoder with a codec's two worst faults."""

import sys

if "lookalike_workers" in sys.orig_argv:
    import ctypes
    import resource

    from lookalike.vision.decoding import media

    def open_container(file, *arguments, sound=media.open_container):
        content = file.read()
        file.seek(0)
        if content.endswith(b"CRASH"):
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            ctypes.string_at(0)
        while content.endswith(b"HANG"):
            # Without the interpreter's lock, so the worker goes on renewing its lease.
            ctypes.CDLL(None).pause()
        return sound(file, *arguments)

    media.open_container = open_container
