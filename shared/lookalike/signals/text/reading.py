"""A picture's text: the lines that its file holds, if they are what it shows, and then the rest."""

from collections.abc import Sequence
from dataclasses import replace
from difflib import SequenceMatcher
from typing import TYPE_CHECKING

import cv2
import numpy as np

from lookalike.compute.arrays import Array
from lookalike.signals.text import choice, ocr
from lookalike.signals.text.printed import PrintedText
from lookalike.vision.picture import Line, Picture

if TYPE_CHECKING:
    from lookalike.signals.text.models import Models

_LEAST_AGREEMENT, _LEAST_KNOWN = 0.7, 0.9


def glance(thumbnail: Picture, threads: int) -> PrintedText | None:
    """No lines, or None if there may be some."""
    has_print = ocr.may_have_print(thumbnail, choice.open_models(threads))
    return None if has_print else _printed([])


def read(picture: Picture, threads: int) -> PrintedText:
    models, own = choice.open_models(threads), picture.own_lines
    if own is None:
        return _printed(ocr.read_lines(picture, models))
    is_shown = _are_shown(own, picture, models)
    rest = _painted_over(picture, own if is_shown else [])
    # A page with text is a document, and a glance overlooks a few words in tinted boxes.
    has_more = np.ptp(rest.pixels) > 0 if own else ocr.may_have_print(rest, models)
    seen = ocr.read_lines(rest, models) if has_more else []
    values = [value for value in picture.own_values if value[0]]
    return _printed([*own, *values, *seen] if is_shown else [*values, *(seen or own)])


def _are_shown(lines: Sequence[Line], picture: Picture, models: "Models") -> bool:
    """Whether the longest say what is seen in their places. Other alphabets are taken on trust."""
    sample = sorted(lines, key=lambda line: -len(line[0]))[: ocr.SAMPLE_LINES]
    known = [models.knows(character) for text, _ in sample for character in text]
    if not known or np.mean(known) < _LEAST_KNOWN:
        return True
    outlines = ocr.turned_upright(picture.pixels, _with_margins(sample, picture), models)
    seen = [models.spell(picture.pixels, corners).text for corners in outlines]
    agreements = [
        SequenceMatcher(None, text, spelt, autojunk=False).ratio()
        for (text, _), spelt in zip(sample, seen, strict=True)
    ]
    return bool(np.median(agreements) >= _LEAST_AGREEMENT)


def _painted_over(picture: Picture, lines: Sequence[Line]) -> Picture:
    """Without these lines, and without its own values."""
    pixels, paper = picture.pixels.copy(), np.median(picture.pixels[::16, ::16], axis=(0, 1))
    boxes = picture.from_original(_outlines(picture.own_values))
    for corners in (*_with_margins(lines, picture), *boxes):
        cv2.fillConvexPoly(pixels, corners.round().astype(np.int32), paper.tolist())
    return replace(picture, pixels=pixels)


def _with_margins(lines: Sequence[Line], picture: Picture) -> Array:
    """Their outlines in the pixels. A file's touch the letters, and a reader needs some room."""
    outlines = picture.from_original(_outlines(lines))
    margins = 1 + ocr.sides(outlines).min(axis=1)[:, None, None] / 4
    outwards = np.sign(outlines - outlines.mean(axis=1, keepdims=True))
    return np.asarray(outlines + margins * outwards, np.float32)


def _printed(lines: Sequence[Line]) -> PrintedText:
    return PrintedText([text for text, _ in lines], _outlines(lines), choice.status().weights)


def _outlines(lines: Sequence[Line]) -> Array:
    return np.array([outline for _, outline in lines], np.float32).reshape(-1, 4, 2)
