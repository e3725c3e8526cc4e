"""A file's bytes to upright sRGB pixels. docs/files.md describes what is read, and how."""

from typing import BinaryIO

from lookalike.vision.decoding.media import WORKING_SIDE, Media, Still, open_media
from lookalike.vision.decoding.source import Limits
from lookalike.vision.picture import Box, Picture

__all__ = ["WORKING_SIDE", "Limits", "Media", "Still", "decode", "open_media"]


def decode(file: BinaryIO, *, box: Box | None = None, limits: Limits | None = None) -> Picture:
    """The first part of a seekable file, or what `box` holds of it, at most WORKING_SIDE long."""
    with open_media(file, limits) as media:
        return media.still().picture(box)
