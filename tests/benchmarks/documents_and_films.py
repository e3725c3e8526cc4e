"""Magazines and films, made up from photos, with a note of what is where."""

import ctypes
import io
import string

import cv2
import numpy as np
import pypdfium2
from PIL import Image
from pypdfium2 import raw as pdfium

from tests.media import video
from tests.pictures import encode

PAGE, MARGIN, LEADING = (595, 842), 56, 13


def magazine(pages, photos, rng):
    """A PDF of text in which every second page has a photo, and those photos by page number."""
    document, printed = pypdfium2.PdfDocument.new(), {}
    words = [
        "".join(rng.choice(list(string.ascii_lowercase), rng.integers(2, 9))) for _ in range(900)
    ]
    for number in range(1, pages + 1):
        page, bottom, top = document.new_page(*PAGE), 0, 0
        if number % 2:
            printed[number] = photo = next(photos)
            width = rng.uniform(0.35, 0.8) * PAGE[0]
            height = width * photo.height / photo.width
            bottom = rng.uniform(MARGIN, max(MARGIN, PAGE[1] - MARGIN - height))
            top, image = bottom + height, pypdfium2.PdfImage.new(document)
            image.load_jpeg(io.BytesIO(encode(photo, quality=80)), inline=True)
            image.set_matrix(pypdfium2.PdfMatrix().scale(width, height).translate(MARGIN, bottom))
            page.insert_obj(image)
        for y in range(PAGE[1] - MARGIN, MARGIN, -LEADING):
            if not bottom - LEADING < y < top + LEADING and rng.random() > 0.1:
                _write(document, page, " ".join(rng.choice(words, 20))[:100], y)
        page.gen_content()
        page.close()
    file = io.BytesIO()
    document.save(file)
    return file.getvalue(), printed


def _write(document, page, text, y):
    line = pdfium.FPDFPageObj_NewTextObj(document, b"Helvetica", 10)
    encoded = ctypes.create_string_buffer(f"{text}\0".encode("utf-16-le"))
    pdfium.FPDFText_SetText(line, ctypes.cast(encoded, ctypes.POINTER(ctypes.c_ushort)))
    pdfium.FPDFPageObj_Transform(line, 1, 0, 0, 1, MARGIN, y)
    pdfium.FPDFPage_InsertObject(page, line)


def film(shots, photos, rng, size=(640, 360), rate=15, seconds=(1, 7)):
    """An MP4 whose camera pans, zooms and shakes over a photo in each shot, and their starts."""
    lengths = np.round(rng.uniform(*seconds, shots) * rate).astype(int)
    frames = (frame for length in lengths for frame in _shot(next(photos), length, size, rng))
    return video(frames, rate=rate, key_frames=250), np.cumsum([0, *lengths]) / rate


def _shot(photo, length, size, rng):
    pixels, (width, height) = np.asarray(photo), size
    # The first and the last view: each a share of the photo's width, and a place within it.
    views = rng.uniform((0.45, 0, 0), (0.95, 1, 1), (2, 3))
    passer = cv2.resize(np.rot90(pixels), (width // 6, height // 2), interpolation=cv2.INTER_AREA)
    for time in np.linspace(0, 1, length):
        share, across, down = (1 - time) * views[0] + time * views[1]
        scale = share * min(photo.width / width, photo.height / height)
        x, y = across * (photo.width - scale * width), down * (photo.height - scale * height)
        view = np.array([[scale, 0, rng.normal(x, scale)], [0, scale, rng.normal(y, scale)]])
        frame = cv2.warpAffine(pixels, view, size, flags=cv2.WARP_INVERSE_MAP | cv2.INTER_LINEAR)
        left = round(time * (width - passer.shape[1]))
        frame[-len(passer) :, left : left + passer.shape[1]] = passer
        yield Image.fromarray(frame)
