"""Whether two renderings show one picture, but for resizing, recompression and a turn.

Compression and resampling err all over a picture, and by more where it is busier. A change is in
one place, or else too wide or too steady for them to explain. So the picture is cut into tiles, and
each tile's error is held against that of the other tiles that are as busy. Levels are of 255.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image

from lookalike.compute.arrays import Array
from lookalike.retrieval.match.tiles import (
    blurred,
    busiest,
    resized,
    tile_contrasts,
    tile_maxima,
    tile_means,
)

TURNS = range(8)
"""Number i shows pixels as `np.rot90(pixels, i)` does, after `np.fliplr` from 4 on."""

_SKETCH_SIDE = 256
# The blur that a resized copy may have gained, as variances in the smaller picture's pixels.
_SOFTENINGS = (0.2, 0.5, 1, 2, 4, 8)
_FEWEST_PEERS = 40
# A thumbnail does not say how its original was saved, so it may have been JPEG at quality 10.
_WORST_ROUNDING = 5
_TO_YCC = np.array([[0.299, 0.587, 0.114], [0.5, -0.419, -0.081], [-0.169, -0.331, 0.5]])


class _Allowance(NamedTuple):
    """The error that a tile may have."""

    levels: float
    roundings: float
    """So many times what the coarser of the two codecs may do to a flat colour."""
    share: float = 0
    """Of the tile's contrast."""
    peers: float = 0
    """So many times the upper quartile of the errors of the tiles that are as busy."""

    def covers(self, errors: Array, contrasts: Array, rounding: float) -> bool:
        allowed = self.share * contrasts
        if self.peers:
            # Where everything differs a little, as on two pages of small print, so do the peers.
            usual = self.peers * _usual(errors, contrasts)
            allowed = np.minimum(allowed + usual, 10 + 0.18 * contrasts)
        return bool((errors <= self.levels + self.roundings * rounding + allowed).all())


# Set on 1,200 pairs, half of them copies: drawn pages and screens, and photos of wang and logos.
_STROKES = _Allowance(levels=4.2, roundings=1.8, share=0.03, peers=2.5)
_COLOURS = _Allowance(levels=4, roundings=2.5, share=0.075, peers=3.5)
_AREAS = _Allowance(levels=1.7, roundings=1, share=0.025)
_TONES = _Allowance(levels=0.6, roundings=0.15, share=0.008)


@dataclass(frozen=True)
class Rendering:
    """One page or frame: uint8 sRGB pixels, shape (rows, columns, 3)."""

    pixels: Array
    rounding: float = 0
    """The levels by which its file's codec may have moved a flat colour."""
    transparent: bool = False
    lasts: float = 0
    """The seconds for which a frame is shown."""

    def turned(self, turn: int) -> "Rendering":
        return replace(self, pixels=turned(self.pixels, turn))


def turned(pixels: Array, turn: int) -> Array:
    mirrored = cv2.flip(pixels, 1) if turn >= 4 else pixels
    # OpenCV counts its three turns clockwise, from 0.
    return cv2.rotate(mirrored, 3 - turn % 4) if turn % 4 else mirrored


def sketch(pixels: Array, side: int = _SKETCH_SIDE) -> Array:
    """The picture squeezed to a small square."""
    return resized(pixels, (side, side))


def likely_turns(ours: Array, theirs: Array) -> list[int]:
    """Given two sketches, the turn that lays theirs best on ours, and any nearly as good."""
    errors = [cv2.norm(ours, turned(theirs, turn)) for turn in TURNS]
    return sorted((t for t in TURNS if errors[t] <= 1.2 * min(errors)), key=errors.__getitem__)


def same_picture(one: Rendering, other: Rendering) -> bool:
    """Whether they are the same as they stand, at the full resolution of the smaller."""
    small, large = sorted((one.pixels, other.pixels), key=np.size)
    if np.greater(small.shape, large.shape).any():
        return False
    if small.shape == large.shape and not cv2.norm(small, large, cv2.NORM_INF):
        return True
    pair = [small, large]
    if small.shape != large.shape:
        pair = _equally_soft([small, _shrunk_like(small, large)])
    return _agree(pair, max(one.rounding, other.rounding))


def may_be_same(one: Array, other: Array) -> bool:
    """Whether two thumbnails, as they stand, leave it open that their originals are the same."""
    size = np.minimum(one.shape, other.shape)[1::-1]
    # The smaller may be its original, with the jagged edges of a crude resizing.
    size = size if one.shape == other.shape or max(size) < _SKETCH_SIDE else (size + 1) // 2
    pair = [resized(pixels, size.tolist()) for pixels in (one, other)]
    return _agree(_equally_soft(pair), _WORST_ROUNDING)


def _agree(pair: list[Array], rounding: float) -> bool:
    greys = [blurred(_grey(pixels), 1) for pixels in pair]
    ours, theirs = (cv2.transform(tile_means(pixels), _TO_YCC) for pixels in pair)
    # The lesser contrast, so that what only one of them shows earns no allowance.
    light = np.minimum(*map(tile_contrasts, greys))
    colour = np.minimum(*map(_colour_contrasts, (ours, theirs)))
    busy, apart = light + colour, ours - theirs
    return (
        _STROKES.covers(tile_maxima(cv2.absdiff(*greys)), busy, rounding)
        # Codecs keep less of colour than of brightness, so it is compared by whole tiles.
        and _COLOURS.covers(_length(apart[..., 1:]), 2 * colour + light / 4, rounding)
        and _AREAS.covers(_length(blurred(apart, 4)), busy, rounding)
        and all(
            _TONES.covers(_tone_error(each, apart), busy.mean(), rounding)
            for each in (ours, theirs)
        )
    )


def _shrunk_like(small: Array, large: Array) -> Array:
    """`large` at the size of `small`, by the common way of shrinking that comes closest to it."""
    size, (ours, theirs) = small.shape[1::-1], (_grey(small), _grey(large))
    return min(_SHRINKINGS, key=lambda shrink: cv2.norm(shrink(theirs, size), ours))(large, size)


def _by_pillow(method: Image.Resampling, pixels: Array, size: tuple[int, int]) -> Array:
    return np.asarray(Image.fromarray(pixels).resize(size, method))


_SHRINKINGS: list[Callable[..., Array]] = [
    *(partial(cv2.resize, interpolation=each) for each in (cv2.INTER_AREA, cv2.INTER_LINEAR)),
    *(partial(_by_pillow, each) for each in Image.Resampling if each != Image.Resampling.HAMMING),
]


def _grey(pixels: Array) -> Array:
    return cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)


def _equally_soft(pair: list[Array]) -> list[Array]:
    """Both, with the sharper one blurred as far as that brings it closer to the other."""
    greys = list(map(_grey, pair))
    window = busiest(greys[0])
    samples = [blurred(grey[window].astype(np.float32), 1) for grey in greys]
    sharper = int(np.argmax([cv2.norm(cv2.Laplacian(sample, -1)) for sample in samples]))
    best, least = 0.0, cv2.norm(samples[0], samples[1])
    for variance in _SOFTENINGS:
        if (error := cv2.norm(blurred(samples[sharper], variance), samples[1 - sharper])) >= least:
            break
        best, least = variance, error
    return [blurred(pair[sharper], best), pair[1 - sharper]] if best else pair


def _usual(errors: Array, contrasts: Array) -> Array:
    """For each tile, the upper quartile of error in its octave of contrast, or in a lower one."""
    octaves = np.log2(np.maximum(contrasts, 2)).astype(int)
    quartiles = [
        np.quantile(errors[octaves == octave], 0.75) if count >= _FEWEST_PEERS else 0
        for octave, count in enumerate(np.bincount(octaves.ravel()))
    ]
    return np.asarray(np.maximum.accumulate(quartiles)[octaves])


def _tone_error(colours: Array, apart: Array) -> Array:
    """The mean error that follows from the tiles' colours, as after a filter."""
    terms = colours.reshape(-1, 3) - colours.mean(axis=(0, 1), dtype=float)
    factors = np.linalg.lstsq(terms.T @ terms, terms.T @ apart.reshape(-1, 3))[0]
    return np.asarray(_length(terms @ factors).mean())


def _colour_contrasts(colours: Array) -> Array:
    return _length(cv2.morphologyEx(colours, cv2.MORPH_GRADIENT, np.ones((5, 5)))[..., 1:])


def _length(vectors: Array) -> Array:
    return np.asarray(np.sqrt(np.einsum("...i,...i", vectors, vectors)))
