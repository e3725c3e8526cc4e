"""XMP, IPTC and Takeout's JSON, written as programs write them."""

import json
import struct

SPACES = {
    "dc": "http://purl.org/dc/elements/1.1/",
    "xmp": "http://ns.adobe.com/xap/1.0/",
    "xmpMM": "http://ns.adobe.com/xap/1.0/mm/",
    "exif": "http://ns.adobe.com/exif/1.0/",
    "photoshop": "http://ns.adobe.com/photoshop/1.0/",
    "mwg-rs": "http://www.metadataworkinggroup.com/schemas/regions/",
    "MP": "http://ns.microsoft.com/photo/1.2/",
    "MPReg": "http://ns.microsoft.com/photo/1.2/t/Region#",
}


def xmp(attributes="", elements=""):
    spaces = " ".join(f'xmlns:{prefix}="{name}"' for prefix, name in SPACES.items())
    return (
        '<x:xmpmeta xmlns:x="adobe:ns:meta/">'
        '<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
        f"<rdf:Description {spaces} {attributes}>{elements}</rdf:Description></rdf:RDF></x:xmpmeta>"
    ).encode()


def listed(name, *texts, kind="Bag"):
    items = "".join(f"<rdf:li>{text}</rdf:li>" for text in texts)
    return f"<{name}><rdf:{kind}>{items}</rdf:{kind}></{name}>"


def captioned(text):
    return xmp(elements=listed("dc:description", text, kind="Alt"))


def takeout(caption="", seconds=1_561_831_200, position=(0.0, 0.0), **more):
    place = dict(zip(("latitude", "longitude"), position, strict=True))
    said = {"description": caption, "photoTakenTime": {"timestamp": str(seconds)}, "geoData": place}
    return json.dumps({"title": "a.jpg", **said, **more}).encode()


def with_iptc(jpeg, datasets):
    """`datasets` are pairs of a number in record 2 and its bytes."""
    block = b"".join(struct.pack(">BBBH", 0x1C, 2, n, len(value)) + value for n, value in datasets)
    resource = b"Photoshop 3.0\08BIM\4\4\0\0" + struct.pack(">I", len(block)) + block + b"\0"
    return jpeg[:2] + b"\xff\xed" + struct.pack(">H", len(resource) + 2) + resource + jpeg[2:]
