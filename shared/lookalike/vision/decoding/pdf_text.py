"""The text that a page of a PDF holds, line by line."""

import re
import sys
import unicodedata
from collections.abc import Iterator
from contextlib import closing

import numpy as np
import pypdfium2
from pypdfium2.raw import FPDFText_GetUnicode

from lookalike.vision.decoding.geometry import Size
from lookalike.vision.picture import Box, Line

MAX_CHARACTERS = 50_000
# PDFium puts U+0002 in place of a hyphen that ends a line. The whole word then goes to that line.
_LINE = re.compile(r"(?:(?<=\x02)\w*)?([^\r\n\x02]*)(?=(?:\x02(\w*))?)")


def fault_of(page: pypdfium2.PdfPage) -> str | None:
    """What a user should know about its text, as the end of a sentence."""
    with closing(page.get_textpage()) as layer:
        if layer.count_chars() > MAX_CHARACTERS:
            return f"is longer than {MAX_CHARACTERS:,} characters, and the rest of it is left out"
        if _is_malformed(_characters(layer)):
            return "is malformed, so its words are read from the picture"
    return None


def lines_of(page: pypdfium2.PdfPage, size: Size, box: Box) -> Iterator[Line]:
    """Those whose middle is within `box`, when the page is drawn at `size`."""
    to_pixels = pypdfium2.PdfPosConv(page, (0, 0, *size, 0)).to_bitmap
    with closing(page.get_textpage()) as layer:
        for line in _LINE.finditer(_characters(layer)):
            text = line[1] + (line[2] or "")
            if not text.strip() or _is_malformed(text):
                continue
            count = layer.count_rects(line.start(), len(line[0]))
            if not (pieces := [layer.get_rect(index) for index in range(count)]):
                continue
            (left, bottom), (right, top) = np.min(pieces, 0)[:2], np.max(pieces, 0)[2:]
            corners = (left, top), (right, top), (right, bottom), (left, bottom)
            outline = [to_pixels(x, y) for x, y in corners]
            within = np.mean(outline, axis=0) - box[:2]
            if np.ptp(outline, axis=0).all() and (within >= 0).all() and (within < box[2:]).all():
                # A line may be many times as large as its page, and a reader cuts out all of it.
                yield _cleaned(text), np.clip(outline, box[:2], np.add(box[:2], box[2:])).tolist()


def _characters(layer: pypdfium2.PdfTextPage) -> str:
    """One for each of PDFium's indices, which its own way of giving a page's text does not keep."""
    indices = range(min(layer.count_chars(), MAX_CHARACTERS))
    return "".join(chr(min(FPDFText_GetUnicode(layer, i), sys.maxunicode)) for i in indices)


def _is_malformed(text: str) -> bool:
    return 4 * sum(map(_is_junk, text)) > len(text)


def _is_junk(character: str) -> bool:
    """What comes of a font that does not say which letters it draws."""
    is_unnamed = unicodedata.category(character) in ("Cc", "Co", "Cn") or character == "\ufffd"
    return is_unnamed and not character.isspace()


def _cleaned(text: str) -> str:
    paired = text.encode("utf-16", "surrogatepass").decode("utf-16", "ignore")
    return " ".join("".join(each for each in paired if not _is_junk(each)).split())
