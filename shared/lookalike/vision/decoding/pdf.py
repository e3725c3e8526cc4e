"""The pages of a PDF, drawn by PDFium. Its build runs no scripts and follows no links."""

from contextlib import closing
from typing import BinaryIO

import pypdfium2
from pypdfium2.raw import FPDF_ERR_PASSWORD, FPDF_ERR_SECURITY

from lookalike.api.errors import LookalikeError
from lookalike.schemas import FileDetails
from lookalike.vision.decoding.geometry import Frame
from lookalike.vision.decoding.pdf_text import fault_of, lines_of
from lookalike.vision.decoding.raster import Raster
from lookalike.vision.decoding.source import Container, Limits, Source
from lookalike.vision.picture import Box, Line

# A page has the size of a scan at 300 dots to the inch, unless it is a poster.
_PIXELS_PER_POINT, _MAX_SIDE = 300 / 72, 8192


def open_pdf(file: BinaryIO, _: Limits) -> Container:
    try:
        document = pypdfium2.PdfDocument(file)
    except pypdfium2.PdfiumError as error:
        if error.err_code in (FPDF_ERR_PASSWORD, FPDF_ERR_SECURITY):
            raise LookalikeError("encrypted_file", "The PDF needs a password.") from None
        raise
    document.init_forms()  # Without this, a filled form is drawn empty.
    notes: list[str] = []

    def page(index: int) -> Source:
        width, height = document.get_page_size(index)
        scale = min(_PIXELS_PER_POINT, _MAX_SIDE / max(width, height))
        columns, rows = round(width * scale) or 1, round(height * scale) or 1

        def load(reduction: int) -> Raster:
            with closing(document[index]) as opened:
                pixels = opened.render(scale / reduction, rev_byteorder=True).to_numpy()
                if fault := fault_of(opened):
                    notes.append(f"The text of page {index + 1} {fault}.")
            return Raster(pixels[:rows, :columns])  # The bitmap's size is rounded up.

        def lines(box: Box) -> tuple[list[Line], list[Line]]:
            with closing(document[index]) as opened:
                return lines_of(opened, (columns, rows), box)

        return Source(Frame((columns, rows)), None, load, lines=lines)

    pages = Container.of_pages(len(document), page, FileDetails)
    return Container(
        pages.sources, pages.details, holds_more=True, close=document.close, notes=notes
    )
