"""Documents, videos and raw files, made of drawn pictures."""

import io
from fractions import Fraction

import av
import numpy as np
import tifffile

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


def video(frames, format="mp4", *, rate=25, tags=None, turn=0, key_frames=30, **muxing):
    """`turn` is by how many degrees, anticlockwise, a player is told to turn the frames."""
    file = io.BytesIO()
    with av.open(file, "w", format=format, options=muxing) as container:
        container.metadata.update(tags or {})
        stream = None
        for number, picture in enumerate(frames):
            if stream is None:
                stream = container.add_stream(CODECS[format], rate, {"preset": "veryfast"})
                stream.width, stream.height = picture.size
                stream.bit_rate, stream.gop_size = picture.width * picture.height * 4, key_frames
                stream.thread_count = 1
                if turn:
                    stream.set_display_rotation(turn)
            frame = av.VideoFrame.from_image(picture)
            frame.pts, frame.time_base = number, Fraction(1, rate)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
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
