"""Whether two renderings show one picture, but for resizing, recompression and a turn.

The better one is shrunk and saved as the other was, which leaves little or nothing of a true copy.
What cannot be done again in that way errs all over a picture, and by more where it is busier. A
change is in one place, or else too wide or too steady. So the picture is cut into tiles, and each
tile's error is held against that of the other tiles that are as busy. Levels are of 255.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import product, starmap
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image

from lookalike.compute.arrays import Array
from lookalike.retrieval.match.recoding import recoded, unexplained
from lookalike.retrieval.match.tiles import (
    blurred,
    busiest,
    resized,
    tile_contrasts,
    tile_maxima,
    tile_means,
)
from lookalike.vision.decoding.source import Quantisation

TURNS = range(8)
"""Number i shows pixels as `np.rot90(pixels, i)` does, after `np.fliplr` from 4 on."""

_SKETCH_SIDE = 256
# The blur that a resized copy may have gained, as variances in the smaller picture's pixels.
_SOFTENINGS = (0.2, 0.5, 1, 2, 4, 8)
_FEWEST_PEERS = 40
# Pixels are whole levels, so smaller residues than this tell nothing apart.
_LEAST_RESIDUE = 0.5
_TO_YCC = np.array([[0.299, 0.587, 0.114], [0.5, -0.419, -0.081], [-0.169, -0.331, 0.5]])
_GAMMA = 2.2
_TO_LIGHT = np.linspace(0, 1, 256, dtype=np.float32) ** _GAMMA


class _Allowance(NamedTuple):
    """The error that a tile may have."""

    levels: float
    roundings: float
    """So many times what a codec that is not accounted for may do to a flat colour."""
    share: float = 0
    """Of the tile's contrast."""
    peers: float = 0
    """So many times the upper quartile of the errors of the tiles that are as busy."""
    elsewhere: float = 0
    """So many times the worst error outside the four worst tiles, which one small mark may span."""

    def covers(self, errors: Array, contrasts: Array, rounding: float) -> bool:
        allowed = self.share * contrasts
        if self.elsewhere:
            allowed = allowed + self.elsewhere * np.sort(errors, axis=None)[-5:][0]
        if self.peers:
            # Where everything differs a little, as on two pages of small print, so do the peers.
            usual = self.peers * _usual(errors, contrasts)
            allowed = np.minimum(allowed + usual, 10 + 0.18 * contrasts)
        return bool((errors <= self.levels + self.roundings * rounding + allowed).all())


class _Codecs(NamedTuple):
    """The copy's tables, if it is a JPEG, and the roundings that they leave unexplained."""

    quantisation: Quantisation | None
    in_strokes: float
    in_flats: float


# Set on 1,500 pairs, half of them copies: drawn pages and screens, and photos of wang and logos.
_STROKES = _Allowance(levels=3.5, roundings=3, share=0.005, peers=3)
_MARKS = _Allowance(levels=0.7, roundings=2.5, share=0.003, elsewhere=1.5)
_COLOURS = _Allowance(levels=4, roundings=2.5, share=0.075, peers=3.5)
_AREAS = _Allowance(levels=1.7, roundings=1, share=0.025)
_TONES = _Allowance(levels=0.6, roundings=0.15, share=0.008)
# Codecs blur colour, but hardly move it over wide areas as a change of hue or saturation does.
_TINTS = _Allowance(levels=0.25, roundings=0.16)
_CASTS = _Allowance(levels=0.7, roundings=0.4)
# A thumbnail does not say how its original was saved, so it may have been JPEG at quality 10.
_WORST_CODECS = _Codecs(None, in_strokes=8, in_flats=5)


@dataclass(frozen=True)
class Rendering:
    """One page or frame: uint8 sRGB pixels, shape (rows, columns, 3)."""

    pixels: Array
    rounding: float = 0
    """The levels by which its file's codec may have moved a flat colour."""
    transparent: bool = False
    lasts: float = 0
    """The seconds for which a frame is shown."""
    quantisation: Quantisation | None = None
    turns: tuple[int, ...] = ()
    """Those that lead from the pixels as the file stores them to these."""

    def turned(self, turn: int) -> "Rendering":
        if not turn:
            return self
        return replace(self, pixels=turned(self.pixels, turn), turns=(*self.turns, turn))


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


def residue(one: Rendering, other: Rendering) -> float | None:
    """None unless they are the same as they stand, at the full resolution of the smaller.

    Else the most levels that are left between them: 0 only if one, saved again, is just the other.
    """
    copy, source = sorted((one, other), key=lambda each: (each.pixels.size, -each.rounding))
    if np.greater(copy.pixels.shape, source.pixels.shape).any():
        return None
    if np.array_equal(copy.pixels, source.pixels):
        return 0
    ours, scale = _turned_back(copy.pixels, copy.turns), len(copy.pixels) / len(source.pixels)
    same_size = copy.pixels.shape == source.pixels.shape
    theirs = _turned_back(source.pixels, copy.turns) if same_size else _shrunk_like(copy, source)
    if np.array_equal(ours, again := recoded(theirs, copy.quantisation)):
        return 0
    pair = [ours, theirs] if same_size else _equally_soft([ours, theirs])
    pairs, rounding = ([pair, [ours, again]], 0.0) if copy.quantisation else ([pair], copy.rounding)
    # Shrinking averages the source's error away, except in flat colours.
    in_strokes = max(rounding, scale * source.rounding)
    return _residue(pairs, _Codecs(copy.quantisation, in_strokes, max(rounding, source.rounding)))


def may_be_same(one: Array, other: Array) -> bool:
    """Whether two thumbnails, as they stand, leave it open that their originals are the same."""
    size = np.minimum(one.shape, other.shape)[1::-1]
    # The smaller may be its original, with the jagged edges of a crude resizing.
    size = size if one.shape == other.shape or max(size) < _SKETCH_SIDE else (size + 1) // 2
    pair = [resized(pixels, size.tolist()) for pixels in (one, other)]
    return _residue([_equally_soft(pair)], _WORST_CODECS) is not None


def _residue(pairs: list[list[Array]], codecs: _Codecs) -> float | None:
    """`pairs` has the two pictures and then, for a JPEG, the copy beside its source's recoding."""
    greys = [list(map(_grey, pair)) for pair in pairs]
    colours = [[cv2.transform(tile_means(pixels), _TO_YCC) for pixels in pair] for pair in pairs]
    # The lesser contrast, so that what only one of them shows earns no allowance.
    light = np.minimum(*(tile_contrasts(blurred(grey, 1)) for grey in greys[0]))
    colour = np.minimum(*map(_colour_contrasts, colours[0]))
    busy, rounding = light + colour, codecs.in_flats

    def colours_agree(ours: Array, theirs: Array) -> bool:
        apart = ours - theirs
        wide = blurred(apart, 4)
        tint = _tone_error(blurred(ours + theirs, 4) / 2, wide[..., 1:])
        return (
            # Codecs keep less of colour than of brightness, so it is compared by whole tiles.
            _COLOURS.covers(_length(apart[..., 1:]), 2 * colour + light / 4, rounding)
            and _AREAS.covers(_length(wide), busy, rounding)
            and _CASTS.covers(_length(apart[..., 1:].mean(axis=(0, 1))), busy.mean(), rounding)
            and _TINTS.covers(tint, busy.mean(), rounding)
            and all(
                _TONES.covers(_tone_error(each, apart), busy.mean(), rounding)
                for each in (ours, theirs)
            )
        )

    # Recoding also clips black and white as the codec did, but a level more or less can tip one
    # of its coefficients over a whole step. So a tile may be explained either way.
    strokes = np.minimum.reduce(
        [_stroke_errors(greys[0], codecs.quantisation), *map(_stroke_errors, greys[1:])]
    )
    if not all(each.covers(strokes, busy, codecs.in_strokes) for each in (_STROKES, _MARKS)):
        return None
    return _LEAST_RESIDUE + float(strokes.max()) if any(starmap(colours_agree, colours)) else None


def _stroke_errors(greys: list[Array], quantisation: Quantisation | None = None) -> Array:
    apart = unexplained(np.subtract(greys[0], greys[1], dtype=np.float32), quantisation)
    apart = blurred(apart, 0.6)
    return tile_maxima(np.abs(apart, out=apart))


def _shrunk_like(copy: Rendering, source: Rendering) -> Array:
    """`source` as `copy` is stored, by the common way of shrinking that comes closest to it."""
    ours, theirs = _grey(_turned_back(copy.pixels, copy.turns)), _grey(source.pixels)
    window = busiest(ours)  # It begins at a block's corner.

    def shrunk(pixels: Array, shrink: Callable[..., Array], turns: tuple[int, ...]) -> Array:
        rows, columns = copy.pixels.shape[:2]
        size = (rows, columns) if sum(turns) % 2 else (columns, rows)
        small = reduce(turned, turns, shrink(_turned_back(pixels, turns), size))
        return _turned_back(small, copy.turns)

    def error(way: tuple[Callable[..., Array], tuple[int, ...]]) -> float:
        return cv2.norm(recoded(shrunk(theirs, *way)[window], copy.quantisation), ours[window])

    # It may have been turned before or after, and filters round differently each way.
    ways = product(_SHRINKINGS, dict.fromkeys([source.turns, copy.turns]))
    return shrunk(source.pixels, *min(ways, key=error))


def _turned_back(pixels: Array, turns: tuple[int, ...]) -> Array:
    # Those that mirror undo themselves.
    return reduce(turned, (turn if turn >= 4 else -turn % 4 for turn in turns[::-1]), pixels)


def _by_pillow(method: Image.Resampling, pixels: Array, size: tuple[int, int]) -> Array:
    return np.asarray(Image.fromarray(pixels).resize(size, method))


def _in_linear_light(method: Image.Resampling, pixels: Array, size: tuple[int, int]) -> Array:
    planes = [_by_pillow(method, cv2.LUT(plane, _TO_LIGHT), size) for plane in cv2.split(pixels)]
    return np.asarray(np.rint(255 * cv2.merge(planes).clip(0, 1) ** (1 / _GAMMA)), np.uint8)


_SHRINKINGS: list[Callable[..., Array]] = [
    resized,
    *(partial(cv2.resize, interpolation=each) for each in (cv2.INTER_LINEAR, cv2.INTER_CUBIC)),
    *(partial(_by_pillow, each) for each in Image.Resampling),
    *(partial(_in_linear_light, each) for each in (Image.Resampling.BOX, Image.Resampling.BICUBIC)),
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
    factors = np.linalg.lstsq(terms.T @ terms, terms.T @ apart.reshape(len(terms), -1))[0]
    return np.asarray(_length(terms @ factors).mean())


def _colour_contrasts(colours: Array) -> Array:
    return _length(cv2.morphologyEx(colours, cv2.MORPH_GRADIENT, np.ones((5, 5)))[..., 1:])


def _length(vectors: Array) -> Array:
    return np.asarray(np.sqrt(np.einsum("...i,...i", vectors, vectors)))
