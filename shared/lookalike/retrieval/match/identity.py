"""Whether two aligned pictures are one picture, but for colouring, sharpness and compression.

One changed spot makes them two: a form's field filled in otherwise, a person who has moved. The one
exception is a small stamp on a photograph, such as a date or a number.
Levels are of 255 throughout.
"""

from dataclasses import replace

import cv2
import numpy as np

from lookalike.compute.arrays import Array
from lookalike.retrieval.match.comparison import Overlay, blur, grey_of

_WINDOW = (9, 9)
# A window has changed when it differs by more than all three: some levels, a share of its own
# contrast, and a multiple of what compression did to the rest of the picture.
_CHANGE_LEVELS, _CHANGE_CONTRAST, _CHANGE_NOISE = 5.0, 0.4, 4.0
# What a recolouring may leave unexplained: in one window's contrast, as a factor; in its mean, in
# levels; and in the whole picture, as a share of its standard deviation.
_MAX_GAIN, _MAX_OFFSET, _MAX_UNEXPLAINED = 2.0, 40, 0.35
# JPEG at quality 15 moves a flat colour's Y, Cr and Cb by up to 3.5.
_SAME_COLOUR = 4.5
_LEAST_AGREEMENT = 0.3
_FITTED_PIXELS = 2048
# A stamp is thin strokes of nearly white or black ink, which with their surroundings cover at most
# this share of the picture. A page's margins alone are more than the blank share.
_INK_LEVELS, _INK_CONTRAST, _STROKE, _STAMP_SHARE, _BLANK_SHARE = 50, 60, 7, 0.02, 0.15


def identical(overlay: Overlay) -> bool:
    if _same(overlay):
        return True
    stamp = _stamp(overlay)
    return stamp is not None and _same(replace(overlay, mask=overlay.mask * ~stamp))


def _stamp(overlay: Overlay) -> Array | None:
    """Where two photographs differ by a stamp, if they do. On a document, ink is the content."""
    valid = overlay.mask > 0
    ours, theirs = grey_of(overlay.query), grey_of(overlay.stored)
    inked = np.maximum(np.abs(ours - 127.5), np.abs(theirs - 127.5)) > 127.5 - _INK_LEVELS
    ink = (valid & inked & (np.abs(ours - theirs) > _INK_CONTRAST)).astype(np.uint8)
    stroke = np.ones((_STROKE, _STROKE), np.uint8)
    stamp = cv2.dilate(ink, stroke, iterations=2) > 0
    if not 0 < stamp.sum() <= _STAMP_SHARE * valid.sum() or cv2.erode(ink, stroke).any():
        return None
    relief = cv2.morphologyEx(blur(ours, 1), cv2.MORPH_GRADIENT, np.ones(_WINDOW, np.uint8))
    return stamp if (relief[valid] < _CHANGE_LEVELS).mean() < _BLANK_SHARE else None


def _same(overlay: Overlay) -> bool:
    valid = overlay.mask > 0
    if not valid[::2, ::2].any():
        return False
    ours, theirs = (blur(grey_of(pixels), 1) for pixels in (overlay.query, overlay.stored))
    # With no detail, colour is all there is to a picture, and a recoloured one is another.
    plain = not (_detailed(ours, valid) and _detailed(theirs, valid))
    if plain and not _same_colours(overlay, shaded=ours[valid].std() > _SAME_COLOUR):
        return False
    # Most copies have their original's brightness, and need no fitting.
    if cv2.norm(ours, theirs, cv2.NORM_INF, overlay.mask) <= 2 * _CHANGE_LEVELS:
        return True
    if plain:
        return _unchanged(theirs, ours, valid)
    # Colour explains grey and sharp explains blurred, but not the other way round.
    for source, target in ((overlay.stored, ours), (overlay.query, theirs)):
        predicted = _recolour(source, target, valid)
        if predicted is not None and _unchanged(predicted, target, valid):
            # Where everything differs a little, as on two pages of small print, nothing stands out.
            return overlay.agreement()[0] >= _LEAST_AGREEMENT
    return False


def _detailed(grey: Array, valid: Array) -> bool:
    detail = cv2.absdiff(grey, cv2.blur(grey, _WINDOW)) > 2
    return bool(np.count_nonzero(detail & valid) > 0.01 * np.count_nonzero(valid))


def _same_colours(overlay: Overlay, *, shaded: bool) -> bool:
    """A grey copy passes too, if there is some shading to know it by."""
    both = [cv2.cvtColor(p, cv2.COLOR_RGB2YCrCb) for p in (overlay.query, overlay.stored)]
    apart = cv2.mean(cv2.absdiff(both[0], both[1]), overlay.mask)
    greyed = shaded and any(np.abs(each[..., 1:] - 128.0).max() <= 2 for each in both)
    return (apart[0] if greyed else max(apart)) <= _SAME_COLOUR


def _recolour(source: Array, target: Array, valid: Array) -> Array | None:
    """The RGB `source` as near the grey `target` as one tone curve and one blur can bring it."""
    red, green, blue = channels = cv2.split(source.astype(np.float32) / 128 - 1)
    grey = 0.299 * red + 0.587 * green + 0.114 * blue
    terms = [np.maximum(np.maximum(red, green), blue), np.minimum(np.minimum(red, green), blue)]
    for channel in channels:
        square = channel * channel
        terms += [channel, square, square * channel]
    terms = [np.ones_like(grey), grey, blur(grey, 3), *(blur(term, 1) for term in terms)]
    # An odd stride, so that the sample is not a few columns.
    rows = np.flatnonzero(valid)[:: grey.size // _FITTED_PIXELS | 1]
    sample, wanted = np.array([term.ravel()[rows] for term in terms], float), target.ravel()[rows]
    ridge = 1e-6 * len(rows) * np.eye(len(terms))
    factors = np.linalg.solve(sample @ sample.T + ridge, sample @ wanted)
    if (factors @ sample - wanted).std() >= _MAX_UNEXPLAINED * wanted.std():
        return None
    predicted = np.zeros_like(grey)
    for factor, term in zip(factors, terms, strict=True):
        cv2.scaleAdd(term, factor, predicted, predicted)
    return np.asarray(predicted)


def _unchanged(predicted: Array, actual: Array, valid: Array) -> bool:
    """Whether every window of `actual` is that of `predicted`, within a little gain and offset."""

    def mean(values: Array) -> Array:
        return cv2.blur(values, _WINDOW)[::2, ::2][valid[::2, ::2]]

    our_mean, their_mean = mean(predicted), mean(actual)
    ours = np.abs(mean(predicted * predicted) - our_mean**2)
    theirs = np.abs(mean(actual * actual) - their_mean**2)
    both = mean(predicted * actual) - our_mean * their_mean
    gain = np.clip(both / (ours + 1e-3), 1 / _MAX_GAIN, _MAX_GAIN)
    differences = np.sqrt(np.abs(theirs - 2 * gain * both + gain**2 * ours))
    floor = max(_CHANGE_LEVELS, _CHANGE_NOISE * float(np.quantile(differences, 0.75)))
    changed = differences > np.maximum(floor, _CHANGE_CONTRAST * np.sqrt(theirs))
    return not (changed | (np.abs(our_mean - their_mean) > _MAX_OFFSET)).any()
