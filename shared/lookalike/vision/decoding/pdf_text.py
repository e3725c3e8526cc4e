"""The text that a page of a PDF holds, line by line, and what is filled in on it."""

import re
import sys
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from ctypes import c_ushort

import numpy as np
import pypdfium2
from pypdfium2 import raw

from lookalike.vision.decoding.geometry import Size
from lookalike.vision.picture import Box, Line

MAX_CHARACTERS = 50_000
# PDFium puts U+0002 in place of a hyphen that ends a line. The whole word then goes to that line.
_LINE = re.compile(r"(?:(?<=\x02)\w*)?([^\r\n\x02]*)(?=(?:\x02(\w*))?)")
_HIDDEN = raw.FPDF_ANNOT_FLAG_INVISIBLE | raw.FPDF_ANNOT_FLAG_HIDDEN | raw.FPDF_ANNOT_FLAG_NOVIEW

_Piece = tuple[str, tuple[float, float, float, float]]
"""A text, and its left, bottom, right and top on the page."""


def fault_of(page: pypdfium2.PdfPage) -> str | None:
    """What a user should know about its text, as the end of a sentence."""
    with closing(page.get_textpage()) as layer:
        if layer.count_chars() + sum(len(text) for text, _ in _values(page)) > MAX_CHARACTERS:
            return f"is longer than {MAX_CHARACTERS:,} characters, and the rest of it is left out"
        if _is_malformed(_characters(layer)):
            return "is malformed, so its words are read from the picture"
    return None


def lines_of(page: pypdfium2.PdfPage, size: Size, box: Box) -> tuple[list[Line], list[Line]]:
    """The lines and the values whose middle is within `box`, when the page is drawn at `size`."""
    to_pixels = pypdfium2.PdfPosConv(page, (0, 0, *size, 0)).to_bitmap

    def placed(pieces: Iterable[_Piece], room: int) -> Iterator[Line]:
        for whole, (left, bottom, right, top) in pieces:
            text, room = whole[: max(room, 0)], room - len(whole)
            corners = (left, top), (right, top), (right, bottom), (left, bottom)
            outline = [to_pixels(x, y) for x, y in corners]
            within = np.mean(outline, axis=0) - box[:2]
            is_within = (within >= 0).all() and (within < box[2:]).all()
            if is_within and np.ptp(outline, axis=0).all() and not _is_malformed(text):
                # A line may be many times as large as its page, and a reader cuts out all of it.
                yield _cleaned(text), np.clip(outline, box[:2], np.add(box[:2], box[2:])).tolist()

    with closing(page.get_textpage()) as layer:
        lines = list(placed(_lines(layer), MAX_CHARACTERS))
        return lines, list(placed(_values(page), MAX_CHARACTERS - layer.count_chars()))


def _lines(layer: pypdfium2.PdfTextPage) -> Iterator[_Piece]:
    for line in _LINE.finditer(_characters(layer)):
        text = line[1] + (line[2] or "")
        if text.strip() and (count := layer.count_rects(line.start(), len(line[0]))):
            boxes = [layer.get_rect(index) for index in range(count)]
            yield text, (*np.min(boxes, 0)[:2], *np.max(boxes, 0)[2:])


def _values(page: pypdfium2.PdfPage) -> Iterator[_Piece]:
    """Of its fields and free-text annotations, up to the first that passes the limit."""
    length, box = 0, raw.FS_RECTF()
    for index in range(raw.FPDFPage_GetAnnotCount(page)):
        annotation = raw.FPDFPage_GetAnnot(page, index)
        text, has_box = _value(page, annotation), raw.FPDFAnnot_GetRect(annotation, box)
        raw.FPDFPage_CloseAnnot(annotation)
        if text is not None and has_box:
            yield text, (box.left, box.bottom, box.right, box.top)
            if (length := length + len(text)) > MAX_CHARACTERS:
                return


def _value(page: pypdfium2.PdfPage, annotation: raw.FPDF_ANNOTATION) -> str | None:
    """None leaves its place to be read from the picture. A password's is empty, so it is not."""
    if raw.FPDFAnnot_GetFlags(annotation) & _HIDDEN:
        return None
    is_typed = (
        raw.FPDFAnnot_GetFormFieldType(page.formenv, annotation) == raw.FPDF_FORMFIELD_TEXTFIELD
    )
    flags = raw.FPDFAnnot_GetFormFieldFlags(page.formenv, annotation)
    if is_typed and flags & raw.FPDF_FORMFLAG_TEXT_PASSWORD:
        return ""
    if raw.FPDFAnnot_HasKey(annotation, b"OC"):  # It is in a layer, which may be hidden.
        return None
    if raw.FPDFAnnot_GetSubtype(annotation) == raw.FPDF_ANNOT_FREETEXT:
        return _string(raw.FPDFAnnot_GetStringValue, annotation, b"Contents")
    # The value of a list or a tick box is a code, and need not be what it shows.
    return _string(raw.FPDFAnnot_GetFormFieldValue, page.formenv, annotation) if is_typed else None


def _string(get: Callable[..., int], *arguments: object) -> str | None:
    size = get(*arguments, None, 0)
    get(*arguments, buffer := (c_ushort * (size // 2))(), size)
    return bytes(buffer)[:-2].decode("utf-16-le", "ignore").strip() or None


def _characters(layer: pypdfium2.PdfTextPage) -> str:
    """One for each of PDFium's indices, which its own way of giving a page's text does not keep."""
    indices = range(min(layer.count_chars(), MAX_CHARACTERS))
    return "".join(chr(min(raw.FPDFText_GetUnicode(layer, i), sys.maxunicode)) for i in indices)


def _is_malformed(text: str) -> bool:
    return 4 * sum(map(_is_junk, text)) > len(text)


def _is_junk(character: str) -> bool:
    """What comes of a font that does not say which letters it draws."""
    is_unnamed = unicodedata.category(character) in ("Cc", "Co", "Cn") or character == "\ufffd"
    return is_unnamed and not character.isspace()


def _cleaned(text: str) -> str:
    paired = text.encode("utf-16", "surrogatepass").decode("utf-16", "ignore")
    return " ".join("".join(each for each in paired if not _is_junk(each)).split())
