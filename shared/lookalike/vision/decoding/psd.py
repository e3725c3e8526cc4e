"""Photoshop documents, by the merged picture that they carry beside their layers."""

import struct
from typing import BinaryIO

from lookalike.schemas import FileDetails
from lookalike.vision.decoding import camera
from lookalike.vision.decoding.geometry import Frame
from lookalike.vision.decoding.raster import Raster
from lookalike.vision.decoding.source import Container, Limits, Source

_MAX_WORKING_BYTES = 2 << 30


def open_psd(file: BinaryIO, limits: Limits) -> Container:
    # It takes longer to import than all the other codecs together.
    from psd_tools import PSDImage
    from psd_tools.constants import Resource

    height, width = struct.unpack(">14xII", file.read(22))
    limits.check_size((width, height))
    file.seek(0)
    document = PSDImage.open(file, max_alloc_bytes=_MAX_WORKING_BYTES)
    resource = document.image_resources.get_data

    def load(_: int) -> Raster:
        if (merged := document.topil(apply_icc=False)) is None:
            raise OSError('it was saved without "Maximize Compatibility"')
        return Raster(merged)

    def details() -> FileDetails:
        return camera.from_exif_bytes(lambda: resource(Resource.EXIF_DATA_1))

    source = Source(Frame((width, height)), resource(Resource.ICC_PROFILE), load)
    return Container(lambda _: iter([source]), details, holds_more=True)
