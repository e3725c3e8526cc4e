"""Several formats let a file name another file or a URL. No decoder may follow."""

import io
import os
import struct
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, HTTPServer

import av
import numpy as np
import pytest
import tifffile

from lookalike.api.errors import LookalikeError
from lookalike.vision.decoding import open_media
from tests.media import video
from tests.pictures import encode, scene

PICTURE = scene(1, (64, 48))


@contextmanager
def watched_url(_):
    """An address on a server of this test's own, and a list of the visits to it."""
    visits = []

    class Handler(BaseHTTPRequestHandler):
        def handle(self):
            visits.append(self.client_address)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/other.ts", visits
        finally:
            server.shutdown()


@contextmanager
def watched_file(folder):
    """A named pipe, whose other end learns when it is opened."""
    path, visits, ended = folder / "other.ts", [], threading.Event()
    os.mkfifo(path)

    def watch():
        while not ended.wait(0.005):
            with suppress(OSError):  # Nobody is reading.
                descriptor = os.open(path, os.O_WRONLY | os.O_NONBLOCK)
                visits.append(path)
                os.close(descriptor)

    threading.Thread(target=watch).start()
    try:
        yield str(path), visits
    finally:
        ended.set()


def playlist(target):
    return f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{target}\n#EXT-X-ENDLIST\n".encode()


def script(target):
    return f"ffconcat version 1.0\nfile '{target}'\n".encode()


def reference_movie(target):
    """A QuickTime file whose frames are said to lie in another file."""
    path = target.encode() + b"\0" * (len(target) % 2)
    alias = b"alis" + bytes(14) + b"\1v" + bytes(138) + struct.pack(">hh", 2, len(path)) + path
    alias += struct.pack(">hh", -1, 0)
    data = bytearray(video([PICTURE] * 3, "mov"))
    at = data.index(b"url ", data.index(b"dref")) - 4
    for kind in (b"moov", b"trak", b"mdia", b"minf", b"dinf", b"dref"):
        start = data.rindex(kind, 0, at) - 4
        struct.pack_into(
            ">I", data, start, int.from_bytes(data[start : start + 4]) + len(alias) - 8
        )
    data[at : at + 12] = struct.pack(">I", len(alias) + 4) + alias
    return bytes(data)


def linking_pdf(target):
    """Its picture is said to lie elsewhere, and it asks for that to be fetched and started."""
    name = target.encode()
    actions = b"/OpenAction << /S /URI /URI (%s) /Next << /S /Launch /F (%s) >> >>" % (name, name)
    data = encode(PICTURE, "PDF").replace(b"/Type /Catalog", b"/Type /Catalog " + actions)
    return data.replace(b"/Subtype /Image", b"/Subtype /Image /F << /FS /URL /F (%s) >>" % name)


def microscope_tiff(target):
    """OME-TIFF spreads its planes over several files."""
    description = (
        '<?xml version="1.0"?><OME UUID="urn:uuid:1"><Image ID="0"><Pixels DimensionOrder="XYCZT" '
        'Type="float" SizeX="64" SizeY="48" SizeC="1" SizeZ="1" SizeT="1"><TiffData>'
        f'<UUID FileName="{target}">urn:uuid:2</UUID></TiffData></Pixels></Image></OME>'
    )
    file = io.BytesIO()
    planes = np.zeros((2, 48, 64, 3), np.float32)
    tifffile.imwrite(file, planes, photometric="rgb", description=description, metadata=None)
    return file.getvalue()


# The first bytes of formats that are read, in front of something that FFmpeg would recognise.
DISGUISES = [b"", b"\0\0\0\x08ftyp", b"\0\0\x01\xba", b"RIFF\0\0\0\0AVI ", b"OggS", b"FLV\x01"]


@pytest.mark.parametrize("watched", [watched_url, watched_file])
@pytest.mark.parametrize("kind", [playlist, script, reference_movie, linking_pdf, microscope_tiff])
def test_no_decoder_opens_what_a_file_names(kind, watched, tmp_path):
    with watched(tmp_path) as (target, visits):
        for disguise in DISGUISES if kind in (playlist, script) else [b""]:
            file = io.BytesIO(disguise + kind(target))
            file.name = str(tmp_path / "film.m3u8")
            with suppress(LookalikeError), open_media(file) as media:
                _ = media.details, [still.picture() for still in media.stills()]
        assert visits == []


@pytest.mark.parametrize(
    ("kind", "watched"),
    [(playlist, watched_url), (playlist, watched_file), (reference_movie, watched_file)],
)
def test_a_decoder_that_does_follow_is_noticed(kind, watched, tmp_path):
    options = {"enable_drefs": "1", "use_absolute_path": "1", "protocol_whitelist": "file,http,tcp"}
    with watched(tmp_path) as (target, visits):
        (tmp_path / "film.m3u8").write_bytes(kind(target))
        with suppress(av.FFmpegError):
            av.open(tmp_path / "film.m3u8", options=options).close()
        assert visits
