"""Whether two renderings show one picture, but for resizing, recompression and a turn.

The better one is shrunk and saved as the other was, which leaves little or nothing of a true copy.
What cannot be done again in that way errs all over a picture, and by more where it is busier. A
change is in one place, or else too wide or too steady. So the picture is cut into tiles, and each
tile's error is held against that of the others. Where the error is so large that a changed stroke
could hide in it, nothing is confirmed. Levels are of 255.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import reduce
from itertools import product, starmap
from typing import NamedTuple

import cv2
import numpy as np

from lookalike.compute.arrays import Array
from lookalike.retrieval.pixels.detail import is_enlargement
from lookalike.retrieval.pixels.recoding import RESIZINGS, recoded, unexplained
from lookalike.retrieval.pixels.sheets import has_print
from lookalike.retrieval.pixels.tiles import (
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

_MINIATURE_SIDE = 256
# The blur that a resized copy may have gained, as variances in the smaller picture's pixels.
_SOFTENINGS = (0.2, 0.5, 1, 2, 4, 8)
_FEWEST_PEERS = 40
# Errors are root mean squares over a square of this side, which a stroke of small print fills.
_STROKE_SIDE = 4
# Pixels are whole levels, so smaller residues than this tell nothing apart.
_LEAST_RESIDUE = 0.5
# Codecs keep colour so coarsely that one step of theirs can move a dot's by this much.
_LEAST_RECOLOURING = 12
# Strong colours are clipped when a file is decoded, which moves brightness by this share of them.
_CLIPPED_SHARE = 0.04
# The worst place may err so many times as much as the worst elsewhere.
_STANDING_OUT = 1.5
# The error of the smallest change that must be noticed: a full stop at full size. It falls with
# the copy's area, but not below the error that a changed digit leaves in even a tiny copy.
_FULL_STOP, _SMALL_DIGIT = 25, 4
# A codec whose saving cannot be repeated may add this many times its rounding to that error.
_UNKNOWN_CODEC_ROUNDINGS = 3.5
_TO_YCC = np.array([[0.299, 0.587, 0.114], [0.5, -0.419, -0.081], [-0.169, -0.331, 0.5]])

_Pair = tuple[Array, Array]


class _Allowance(NamedTuple):
    """The error that a tile may have."""

    levels: float
    roundings: float = 0
    """So many times what a codec that is not accounted for may do to a flat colour."""
    share: float = 0
    """Of the tile's contrast."""
    peers: float = 0
    """So many times the upper quartile of the errors of the tiles that are as busy."""

    def covers(self, errors: Array, contrasts: Array, rounding: float = 0) -> bool:
        allowed = self.share * contrasts
        if self.peers:
            # Where everything differs a little, as on two pages of small print, so do the peers.
            usual = self.peers * _usual(errors, contrasts)
            allowed = np.minimum(allowed + usual, 10 + 0.18 * contrasts)
        return bool((errors <= self.levels + self.roundings * rounding + allowed).all())


# Set on 1,750 pairs: tests/near_misses.MARKS, and copies of those and of photos by many programs.
_STROKES = _Allowance(levels=1.5, roundings=1.5, share=0.025, peers=3)
_COLOURS = _Allowance(levels=4, roundings=2.5, share=0.075, peers=3.5)
_AREAS = _Allowance(levels=1.7, roundings=1, share=0.025)
_TONES = _Allowance(levels=0.6, roundings=0.15, share=0.008)
# Codecs blur colour, but hardly move it over wide areas as a change of hue or saturation does.
_TINTS = _Allowance(levels=0.25, roundings=0.16)
_CASTS = _Allowance(levels=1.3, roundings=0.4)
# A thumbnail does not say how its original was saved, so it may have been JPEG at quality 10.
_THUMBNAIL_STROKES = _Allowance(levels=27.5, share=0.005, peers=3)
_THUMBNAIL_MARK, _THUMBNAIL_ROUNDING = 21.5, 5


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
    deep: Array | None = None
    """The samples as the file stores them, if they have more than 8 bits."""

    def turned(self, turn: int) -> "Rendering":
        if not turn:
            return self
        return replace(self, pixels=turned(self.pixels, turn), turns=(*self.turns, turn))


def turned(pixels: Array, turn: int) -> Array:
    mirrored = cv2.flip(pixels, 1) if turn >= 4 else pixels
    # OpenCV counts its three turns clockwise, from 0.
    return cv2.rotate(mirrored, 3 - turn % 4) if turn % 4 else mirrored


def miniature(pixels: Array, side: int = _MINIATURE_SIDE) -> Array:
    """The picture squeezed to a small square, so that any two can be compared under any turn."""
    if max(pixels.shape[:2]) < side:
        return cv2.resize(pixels, (side, side), interpolation=cv2.INTER_LANCZOS4)
    return resized(pixels, (side, side))


def likely_turns(ours: Array, theirs: Array) -> list[int]:
    """Given two miniatures, the turn that lays theirs best on ours, and any nearly as good."""
    errors = [cv2.norm(ours, turned(theirs, turn)) for turn in TURNS]
    return sorted((t for t in TURNS if errors[t] <= 1.2 * min(errors)), key=errors.__getitem__)


def residue(one: Rendering, other: Rendering) -> float | None:
    """None unless they are the same as they stand, at the full resolution of the smaller.

    Else the most levels that are left between them: 0 only if one, saved again, is just the other.
    """
    copy, source = sorted((one, other), key=lambda each: (each.pixels.size, -each.rounding))
    if np.greater(copy.pixels.shape, source.pixels.shape).any():
        return None
    # Measurements can differ in their range or their last bits, and still look the same.
    if not (one.deep is None or other.deep is None or np.array_equal(one.deep, other.deep)):
        return None
    if np.array_equal(copy.pixels, source.pixels):
        return 0
    ours, theirs = as_stored(copy), resized_like(copy, source)
    if np.array_equal(ours, again := recoded(theirs, copy.quantisation)):
        return 0
    if copy.pixels.shape == source.pixels.shape:  # Then the coarser file may be the source.
        other_way = recoded(resized_like(source, copy), source.quantisation)
        if np.array_equal(as_stored(source), other_way):
            return 0
    scale, pairs = len(copy.pixels) / len(source.pixels), [(ours, theirs)]
    least_change, tables = max(_FULL_STOP * scale**2, _SMALL_DIGIT), copy.quantisation
    if scale < 1 and is_enlargement(source.pixels, copy.pixels):
        # The smaller has all the detail, so nothing has faded in it. The other may be blurry in a
        # way of its own, which counts for little once both are blurred further.
        plain = resized(_turned_back(source.pixels, copy.turns), ours.shape[1::-1])
        soft = _equally_soft(ours, plain)
        pairs = [(blurred(soft[0], 2), blurred(soft[1], 2))]
        least_change, tables = _FULL_STOP, None
    strokes, rounding = _stroke_errors(*pairs[0], tables), copy.rounding
    if copy.quantisation:
        # Recoding also clips black and white as the codec did, but a level more or less can tip
        # one of its coefficients over a whole step. So a tile may be explained either way.
        pairs.append((ours, again))
        strokes, rounding = np.minimum(strokes, _stroke_errors(ours, again)), 0
    worst = float(strokes.max())
    most = least_change + _UNKNOWN_CODEC_ROUNDINGS * rounding
    # Shrinking averages the source's error away, except in flat colours.
    roundings = max(rounding, scale * source.rounding), max(rounding, source.rounding)
    if not _is_noise(strokes, most, pairs, *roundings):
        return None
    # Compression can flatten a full stop to half its strength, and in small print to nothing.
    may_hide = worst > most - least_change / 2 or least_change == _SMALL_DIGIT
    return None if may_hide and has_print(_grey(source.pixels), scale) else _LEAST_RESIDUE + worst


def may_be_same(one: Array, other: Array) -> bool:
    """Whether two thumbnails, as they stand, leave it open that their originals are the same."""
    size = np.minimum(one.shape, other.shape)[1::-1]
    # The smaller may be its original, with the jagged edges of a crude resizing.
    size = size if one.shape == other.shape or max(size) < _MINIATURE_SIDE else (size + 1) // 2
    pair = _equally_soft(resized(one, size.tolist()), resized(other, size.tolist()))
    errors = tile_maxima(np.abs(blurred(unexplained(_grey(pair[0]), _grey(pair[1]), None), 0.6)))
    # One small mark may span four tiles.
    if errors.max() > _THUMBNAIL_MARK + _STANDING_OUT * np.sort(errors, axis=None)[-5:][0]:
        return False
    light, colour = _contrasts(pair)
    agree = _THUMBNAIL_STROKES.covers(errors, light + colour)
    return agree and _colours_agree(pair, light, colour, _THUMBNAIL_ROUNDING)


def _is_noise(
    strokes: Array, most: float, pairs: list[_Pair], in_strokes: float, in_flats: float
) -> bool:
    """Whether errors stay within `most`, and are spread as the unexplained roundings' would be.

    `pairs` has the two pictures and then, for a JPEG, the copy beside its source's recoding.
    """
    light, colour = _contrasts(pairs[0])
    busy, clipped = light + colour, _CLIPPED_SHARE * colour
    # What an edge may cost fades with the copy's size, as a change does.
    fading = min(most / _FULL_STOP, 1)
    allowance = _STROKES._replace(share=fading * _STROKES.share)
    return (
        bool((strokes - clipped).max() <= most)
        and any(
            allowance.covers(strokes - each, busy, in_strokes) for each in (0, fading * clipped)
        )
        and not _stands_out(strokes, busy, _LEAST_RESIDUE + fading * clipped)
        and not _stands_out(
            reduce(np.minimum, starmap(_dot_errors, pairs)), busy, _LEAST_RECOLOURING
        )
        and any(_colours_agree(pair, light, colour, in_flats) for pair in pairs)
    )


def _stands_out(errors: Array, contrasts: Array, least: Array | float) -> bool:
    """Whether one place errs by `least` more than the noise that is seen elsewhere would allow."""
    worst = np.unravel_index((beyond := errors - least).argmax(), errors.shape)
    elsewhere = np.ones(errors.shape, bool)
    elsewhere[tuple(slice(max(each - 2, 0), each + 3) for each in worst)] = False
    # A few strokes on a blank sheet may all have changed, so they are no measure of noise.
    peers = np.count_nonzero(contrasts[elsewhere] >= contrasts[worst] / 4)
    noise = errors[elsewhere].max() if peers >= _FEWEST_PEERS else 0
    return bool(beyond[worst] > _STANDING_OUT * noise)


def _stroke_errors(ours: Array, theirs: Array, quantisation: Quantisation | None = None) -> Array:
    apart = unexplained(_grey(ours), _grey(theirs), quantisation)
    squares = cv2.blur(np.square(apart, out=apart), (_STROKE_SIDE, _STROKE_SIDE))
    return np.asarray(np.sqrt(tile_maxima(squares).clip(0)))


def _dot_errors(ours: Array, theirs: Array) -> Array:
    """Of colour, in spots that are smaller than a tile."""
    ours, theirs = (blurred(cv2.cvtColor(p, cv2.COLOR_RGB2YCrCb), 2) for p in (ours, theirs))
    return _length(tile_maxima(cv2.absdiff(ours, theirs))[..., 1:])


def _contrasts(pair: _Pair) -> tuple[Array, Array]:
    """Of brightness and of colour. The lesser, so that what only one shows earns no allowance."""
    light = np.minimum(*(tile_contrasts(blurred(_grey(pixels), 1)) for pixels in pair))
    gradients = (cv2.morphologyEx(_colours(p), cv2.MORPH_GRADIENT, np.ones((5, 5))) for p in pair)
    return light, np.minimum(*(_length(each[..., 1:]) for each in gradients))


def _colours_agree(pair: _Pair, light: Array, colour: Array, rounding: float) -> bool:
    (ours, theirs), busy = map(_colours, pair), light + colour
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


def as_stored(picture: Rendering) -> Array:
    return _turned_back(picture.pixels, picture.turns)


def resized_like(copy: Rendering, source: Rendering) -> Array:
    """`source` as `copy` is stored, by the common way of resizing that comes closest to it."""
    if copy.pixels.shape == source.pixels.shape:
        return _turned_back(source.pixels, copy.turns)
    ours, theirs = _grey(as_stored(copy)), _grey(source.pixels)
    window = busiest(ours)  # It begins at a block's corner.

    def shrunk(pixels: Array, shrink: Callable[..., Array], turns: tuple[int, ...]) -> Array:
        rows, columns = copy.pixels.shape[:2]
        size = (rows, columns) if sum(turns) % 2 else (columns, rows)
        small = reduce(turned, turns, shrink(_turned_back(pixels, turns), size))
        return _turned_back(small, copy.turns)

    def error(way: tuple[Callable[..., Array], tuple[int, ...]]) -> float:
        return cv2.norm(recoded(shrunk(theirs, *way)[window], copy.quantisation), ours[window])

    # It may have been turned before or after, and filters round differently each way.
    ways = product(RESIZINGS, dict.fromkeys([source.turns, copy.turns]))
    return shrunk(source.pixels, *min(ways, key=error))


def _turned_back(pixels: Array, turns: tuple[int, ...]) -> Array:
    # Those that mirror undo themselves.
    return reduce(turned, (turn if turn >= 4 else -turn % 4 for turn in turns[::-1]), pixels)


def _grey(pixels: Array) -> Array:
    return cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)


def _colours(pixels: Array) -> Array:
    return cv2.transform(tile_means(pixels), _TO_YCC)


def _equally_soft(ours: Array, theirs: Array) -> _Pair:
    """Both, with the sharper one blurred as far as that brings it closer to the other."""
    greys = _grey(ours), _grey(theirs)
    window = busiest(greys[0])
    samples = [blurred(grey[window].astype(np.float32), 1) for grey in greys]
    sharper = int(np.argmax([cv2.norm(cv2.Laplacian(sample, -1)) for sample in samples]))
    best, least = 0.0, cv2.norm(samples[0], samples[1])
    for variance in _SOFTENINGS:
        if (error := cv2.norm(blurred(samples[sharper], variance), samples[1 - sharper])) >= least:
            break
        best, least = variance, error
    if not best:
        return ours, theirs
    return (ours, blurred(theirs, best)) if sharper else (blurred(ours, best), theirs)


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


def _length(vectors: Array) -> Array:
    return np.asarray(np.sqrt(np.einsum("...i,...i", vectors, vectors)))
