"""Pictures and PDFs with print in them."""

import zlib

from PIL import Image, ImageDraw, ImageFont

LINES = ["Harbour Bakery", "Sourdough loaf 4.20", "Invoice 99417"]


def printed(lines=LINES, size=(480, 240), height=32, corner=(40, 40)):
    image = Image.new("RGB", size, "white")
    font = ImageFont.load_default(height)
    ImageDraw.Draw(image).text(corner, "\n".join(lines), "black", font, spacing=height * 0.6)
    return image


def shown(lines, size=18, invisible=False):
    """A PDF's commands for these lines, from 30 points below the top left corner and 20 inside."""
    rows = " ".join(f"({line}) '" for line in lines)
    return f"BT /F {size} Tf {3 * invisible} Tr {size * 1.5} TL 20 {120 + size * 1.5} Td {rows} ET"


def pdf(commands, scan=None, page="", letters=None, annotations=()):
    """One page of 300 x 150 points. `letters` is where the font says its characters begin."""
    image = (scan or Image.new("RGB", (1, 1), "white")).convert("RGB")
    mapping = f"1 beginbfrange <20> <7E> <{letters or 0x20:04X}> endbfrange"

    def stream(content, entries=""):
        packed = zlib.compress(content)
        head = f"<< {entries} /Filter /FlateDecode /Length {len(packed)} >> stream\n"
        return head.encode() + packed + b"\nendstream"

    listed = " ".join(f"{8 + index} 0 R" for index in range(len(annotations)))
    form = f"/AcroForm << /Fields [{listed}] /DA (/F 12 Tf) /DR << /Font << /F 5 0 R >> >> >>"
    objects = [
        f"<< /Type /Catalog /Pages 2 0 R {form if annotations else ''} >>".encode(),
        b"<< /Type /Pages /Kids [3 0 R] /Count 1 >>",
        f"<< /Type /Page /Parent 2 0 R /MediaBox [0 0 300 150] {page} /Contents 4 0 R "
        f"/Annots [{listed}] "
        "/Resources << /Font << /F 5 0 R >> /XObject << /I 6 0 R >> >> >>".encode(),
        stream(f"q 300 0 0 150 0 0 cm /I Do Q {commands}".encode("latin-1")),
        b"<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica /ToUnicode 7 0 R >>",
        stream(
            image.tobytes(),
            f"/Subtype /Image /Width {image.width} /Height {image.height} "
            "/ColorSpace /DeviceRGB /BitsPerComponent 8",
        ),
        stream(mapping.encode()),
        *(f"<< /Type /Annot {each} >>".encode() for each in annotations),
    ]
    body = b"".join(b"%d 0 obj %s endobj\n" % each for each in enumerate(objects, 1))
    return b"%PDF-1.4\n" + body + b"trailer << /Root 1 0 R >>\n%%EOF"
