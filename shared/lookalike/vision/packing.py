"""A picture's features as they are stored: two fifths of their size in memory.

Packing rounds. A picture is therefore always encoded from its unpacked features, so that a rebuild
or a retraining gives what the first indexing gave.
"""

import gzip
import io
import zlib

import numpy as np
import safetensors.numpy
from PIL import Image

from lookalike.api.names import DescriptorName, Preset
from lookalike.compute import arrays
from lookalike.old_formats.reading import are_plain_arrays
from lookalike.vision.features import Features

_STEPS = np.iinfo(np.uint16).max
_JPEG_QUALITY = 90
# RootSIFT compares roots. Rounded to this step, they keep 99% of ukbench's right keypoint pairs.
_ROOT_STEP = 1.25
_ROUNDED = np.rint(np.minimum((np.rint(np.sqrt(range(256)) / _ROOT_STEP) * _ROOT_STEP) ** 2, 255))


def pack_features(features: Features, descriptor: DescriptorName, preset: Preset) -> bytes:
    """A gzipped safetensors file, which opens faster than NumPy's own format."""
    geometry, descriptors = features.keypoints.geometry, features.keypoints.descriptors
    if descriptor == "sift" and preset != "paper":
        descriptors = _ROUNDED[descriptors]
    ranges = geometry.max(axis=0, initial=1)
    fractions = np.rint(geometry.clip(0) / ranges * _STEPS).astype(np.uint16)
    miniature = io.BytesIO()
    Image.fromarray(features.appearance.miniature).save(
        miniature, "JPEG", quality=_JPEG_QUALITY, subsampling=0, optimize=True
    )
    packed = arrays.flatten(features) | {
        "format": np.frombuffer(features.format.encode(), np.uint8),
        "ranges": ranges,
        "keypoints.geometry": fractions,
        "keypoints.descriptors": descriptors.astype(np.uint8),
        "objects.vectors": features.objects.vectors.astype(np.float16),
        "appearance.miniature": np.frombuffer(miniature.getvalue(), np.uint8),
    }
    # Descriptors have few values but no repeats, so looking for repeats only wastes time and room.
    compressor = zlib.compressobj(wbits=16 + zlib.MAX_WBITS, strategy=zlib.Z_HUFFMAN_ONLY)
    file = safetensors.numpy.save({name: np.asarray(a, order="C") for name, a in packed.items()})
    return compressor.compress(file) + compressor.flush()


def unpack_features(data: bytes) -> Features:
    if are_plain_arrays(data):
        return arrays.load(Features, data)
    packed = safetensors.numpy.load(gzip.decompress(data))
    with Image.open(io.BytesIO(packed["appearance.miniature"].tobytes()), formats=["JPEG"]) as jpeg:
        miniature = np.array(jpeg)
    unpacked = {
        "format": np.array(packed["format"].tobytes().decode()),
        "keypoints.geometry": packed["keypoints.geometry"] * (packed["ranges"] / _STEPS),
        "objects.vectors": packed["objects.vectors"].astype(np.float32),
        "appearance.miniature": miniature,
    }
    return arrays.assemble(Features, packed | unpacked)
