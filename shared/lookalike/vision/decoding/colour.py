"""Transparency flattened, and colours converted to sRGB."""

import io
from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np
from PIL import Image, ImageCms

from lookalike.compute.arrays import Array


@dataclass(frozen=True)
class CodePoints:
    """A colour space by its numbers in ITU-T H.273, as HEIC and AVIF files may give it."""

    primaries: int
    transfer: int


SRGB, LINEAR = CodePoints(1, 13), 8

Profile = bytes | CodePoints | None
"""An ICC profile, code points, or nothing, which means sRGB."""

# Grey levels above this are hard to see on white.
_LIGHT = 225
_PQ, _HLG = 16, 18
# Linear light to sRGB's primaries, from those of BT.2020 and Display P3.
_TO_SRGB = {
    9: [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]],
    12: [[1.2249, -0.2249, 0.0], [-0.0421, 1.0421, 0.0], [-0.0196, -0.0786, 1.0983]],
}


def choose_background(pixels: Array) -> int:
    """The grey level on which premultiplied RGBA `pixels` stay visible.

    White is what most programs flatten onto, so it finds the most copies. It gives way where much
    of the outline would vanish: to black, or to grey if the outline is only partly light.
    """
    alpha = pixels[..., 3]
    outline = np.flatnonzero((alpha > 0) & (cv2.erode(alpha, np.ones((5, 5), np.uint8)) < 255))
    opacity = alpha.ravel()[outline].astype(np.float32)
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGBA2GRAY).ravel()[outline]
    light = opacity[grey > opacity * (_LIGHT / 255)].sum() / max(opacity.sum(), 1)
    return 255 if light < 1 / 3 else 128 if light < 2 / 3 else 0


def flatten(pixels: Array, background: int) -> Array:
    """Premultiplied RGBA over a grey level, as RGB."""
    behind = cv2.convertScaleAbs(255 - pixels[..., 3], alpha=background / 255)
    return cv2.add(cv2.cvtColor(pixels, cv2.COLOR_RGBA2RGB), cv2.merge([behind] * 3))


def to_srgb(pixels: Array, profile: Profile) -> Array:
    """Grey, RGB or CMYK uint8 `pixels` as sRGB. A profile that is broken or unfit is ignored."""
    mode = "L" if pixels.ndim == 2 else "RGB" if pixels.shape[2] == 3 else "CMYK"
    transform = _icc_transform(profile, mode) if isinstance(profile, bytes) else None
    if transform or mode != "RGB":
        image = Image.frombytes(mode, (pixels.shape[1], pixels.shape[0]), pixels.tobytes())
        if transform:
            image = transform.apply(image.convert(transform.input_mode))
        pixels = np.array(image.convert("RGB"))
    return _from_code_points(pixels, profile) if isinstance(profile, CodePoints) else pixels


@lru_cache(maxsize=16)
def _icc_transform(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """None where there is nothing to do. Cached, as one camera's photos share a profile."""
    try:
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        # Grey with alpha arrives as RGB, and so do palettes of greys.
        if mode == "RGB" and source.profile.xcolor_space == "GRAY":
            mode = "L"
        transform = ImageCms.buildTransform(
            source,
            ImageCms.createProfile("sRGB"),
            mode,
            "RGB",
            ImageCms.Intent.RELATIVE_COLORIMETRIC,
            # Without its one-pixel cache, a transform can be shared between threads.
            ImageCms.Flags.BLACKPOINTCOMPENSATION | ImageCms.Flags.NOCACHE,
        )
    except (OSError, ValueError, ImageCms.PyCMSError):
        return None
    return None if mode == "RGB" and _changes_nothing(transform) else transform


def _changes_nothing(transform: ImageCms.ImageCmsTransform) -> bool:
    """Most profiles are one of sRGB's many editions, and applying one costs as much as decoding."""
    cube = (np.indices((6, 6, 6)).T.reshape(1, -1, 3) * 51).astype(np.uint8)
    converted = np.asarray(transform.apply(Image.fromarray(cube)), dtype=int)
    return bool(np.abs(converted - cube).max() <= 2)


def _from_code_points(pixels: Array, space: CodePoints) -> Array:
    if space.primaries not in _TO_SRGB and space.transfer not in (_PQ, _HLG):
        return pixels
    light: Array = _linear_light(np.linspace(0, 1, 256), space.transfer).astype(np.float32)[pixels]
    if space.primaries in _TO_SRGB:
        light = cv2.transform(light, np.array(_TO_SRGB[space.primaries]))
    return from_linear(light)


def from_linear(light: Array) -> Array:
    """Light from 0 to 1 as uint8, through sRGB's curve."""
    light = np.clip(np.nan_to_num(light), 0, 1)
    signal = np.where(light <= 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)
    return np.asarray(signal * 255 + 0.5, dtype=np.uint8)


def _linear_light(signal: Array, transfer: int) -> Array:
    """Light from 0 to 1. The two HDR curves are those of ITU-R BT.2100."""
    if transfer == _PQ:
        power = signal ** (1 / 78.84375)
        ratio = np.maximum(power - 0.8359375, 0) / (18.8515625 - 18.6875 * power)
        nits = 10_000 * ratio ** (1 / 0.1593017578125)
    elif transfer == _HLG:
        bright = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
        nits = 1000 * np.where(signal <= 0.5, signal**2 / 3, bright) ** 1.2
    else:
        return np.where(signal <= 0.04045, signal / 12.92, ((signal + 0.055) / 1.055) ** 2.4)
    # Paper white is 203 nits. Highlights above it roll off, and shadows are left as they are.
    return np.asarray(np.tanh(nits / 203))
