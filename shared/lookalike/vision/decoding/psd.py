"""Photoshop documents, by the merged picture that they carry beside their layers."""

import struct
from typing import BinaryIO

import numpy as np

from lookalike.schemas import FileDetails
from lookalike.vision.decoding import camera
from lookalike.vision.decoding.colour import to_srgb
from lookalike.vision.decoding.geometry import Frame
from lookalike.vision.decoding.raster import Raster
from lookalike.vision.decoding.source import Container, Limits, Source

_MAX_WORKING_BYTES = 2 << 30
# A linear profile shows the level 128 as 188, and any usual one as less than this.
_LINEAR_MIDDLE = 170


def open_psd(file: BinaryIO, limits: Limits) -> Container:
    # It takes longer to import than all the other codecs together.
    from psd_tools import PSDImage
    from psd_tools.constants import Resource

    height, width = struct.unpack(">14xII", file.read(22))
    limits.check_size((width, height))
    file.seek(0)
    document = PSDImage.open(file, max_alloc_bytes=_MAX_WORKING_BYTES)
    resource = document.image_resources.get_data
    profile = resource(Resource.ICC_PROFILE)

    def load(_: int) -> Raster:
        # 32-bit samples measure light, whether or not the profile says so.
        is_light = document.depth == 32 and document.has_preview()
        if is_light and to_srgb(np.full((1, 1, 3), 128, np.uint8), profile).max() < _LINEAR_MIDDLE:
            planes = [document.numpy("color"), document.numpy("shape")]
            return Raster(np.dstack(planes), linear=True)
        if (merged := document.topil(apply_icc=False)) is None:
            raise OSError('it was saved without "Maximize Compatibility"')
        return Raster(merged)

    def details() -> FileDetails:
        return camera.from_exif_bytes(lambda: resource(Resource.EXIF_DATA_1))

    source = Source(Frame((width, height)), profile, load)
    return Container(lambda _: iter([source]), details, holds_more=True)
