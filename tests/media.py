"""Documents, videos and raw files, made of drawn pictures."""

import io
import tempfile
from fractions import Fraction

import av
import numpy as np
import tifffile
from PIL import Image

from tests.pictures import encode

CODECS = {
    "mp4": "libx264",
    "mov": "mpeg4",
    "matroska": "libx264",
    "webm": "libvpx",
    "avi": "mpeg4",
    "mpeg": "mpeg2video",
    "mpegts": "libx264",
    "asf": "wmv2",
    "flv": "flv",
    "ogg": "libvpx",
}
"""By FFmpeg's name for each container."""


def several(pictures, format, **options):
    """The pages of a TIFF, a HEIF or a PDF, or the frames of an animation."""
    first, *rest = (picture.copy() for picture in pictures)  # Pillow leaves its options on them.
    return encode(first, format, save_all=True, append_images=rest, **options)


def strip(pictures, axis=0):
    """Pictures of one size, one below the other, or with `axis` 1 side by side."""
    return Image.fromarray(np.concatenate(pictures, axis))


def walker(ground, thing, steps):
    """The frames of a fixed camera, before which a thing crosses from left to right."""
    frames = [ground.copy() for _ in range(steps)]
    for frame, left in zip(frames, np.linspace(0, ground.width - thing.width, steps), strict=True):
        frame.paste(thing, (round(left), ground.height // 3))
    return frames


def video(
    frames,
    format="mp4",
    *,
    rate=25,
    start=0,
    tags=None,
    turn=0,
    mirror=False,
    key_frames=30,
    coding=None,
    **muxing,
):
    """A player is to `turn` the frames by some degrees anticlockwise, and then `mirror` them.

    The clock begins at the second `start`. `coding` has options for the encoder.
    """
    file = io.BytesIO()
    with av.open(file, "w", format=format, options=muxing) as container:
        container.metadata.update(tags or {})
        stream = None
        for number, picture in enumerate(frames):
            is_frame = isinstance(picture, av.VideoFrame)
            frame = picture if is_frame else av.VideoFrame.from_image(picture)
            if stream is None:
                options = {"preset": "veryfast", **(coding or {})}
                stream = container.add_stream(CODECS[format], rate, options)
                stream.width, stream.height = frame.width, frame.height
                stream.bit_rate, stream.gop_size = frame.width * frame.height * 4, key_frames
                stream.thread_count = 1
                if turn or mirror:
                    stream.set_display_rotation(turn, hflip=mirror)
            frame.pts, frame.time_base = start * rate + number, Fraction(1, rate)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return file.getvalue()


def remuxed(data, format, change="null", **muxing):
    """The same video, after the bitstream filter `change`."""
    with tempfile.NamedTemporaryFile() as file:  # To move an index, the muxer opens its file again.
        with (
            av.open(io.BytesIO(data), format=format) as old,
            av.open(file.name, "w", format=format, options=muxing) as new,
        ):
            stream = new.add_stream_from_template(old.streams[0])
            filter = av.BitStreamFilterContext(change, old.streams[0])
            for packet in (
                each for read in old.demux() if read.size for each in filter.filter(read)
            ):
                packet.stream = stream
                new.mux(packet)
        return file.read()


def sound(format="mp4"):
    file = io.BytesIO()
    with av.open(file, "w", format=format) as container:
        stream = container.add_stream("libopus" if format == "webm" else "aac", 8000)
        frame = av.AudioFrame.from_ndarray(np.zeros((1, 1024), np.float32), "fltp", "mono")
        frame.sample_rate = 8000
        container.mux(stream.encode(frame) + stream.encode())
    return file.getvalue()


def dng(picture, preview=None, orientation=1):
    """A raw file whose sensor saw `picture`, behind a `preview` that may show something else."""
    light = (np.asarray(picture) / 255) ** 2.2 * 65535
    rows, columns = np.indices(light.shape[:2])
    mosaic = light[rows, columns, rows % 2 + columns % 2].astype(np.uint16)
    xyz_to_srgb = [32406, -15372, -4986, -9689, 18758, 415, 557, -2040, 10570]
    camera = [
        (271, "s", 0, "Maker"),
        (272, "s", 0, "Model 1"),
        (274, "H", 1, orientation),
        (50706, "B", 4, (1, 4, 0, 0)),
        (50721, "2i", 9, [part for number in xyz_to_srgb for part in (number, 10_000)]),
        (50728, "2I", 3, (1, 1) * 3),
    ]
    sensor = [(33421, "H", 2, (2, 2)), (33422, "B", 4, (0, 1, 1, 2))]
    file = io.BytesIO()
    with tifffile.TiffWriter(file) as writer:
        if preview:
            options = {"subfiletype": 1, "subifds": 1, "rowsperstrip": preview.height}
            writer.write(np.asarray(preview), extratags=camera, metadata=None, **options)
        tags = sensor if preview else camera + sensor
        writer.write(mosaic, photometric="cfa", extratags=tags, metadata=None)
    return file.getvalue()
