"""Which names can be image ids, and which files are not meant as pictures."""

import re
import unicodedata

from lookalike.api.errors import LookalikeError

MAX_ID_BYTES = 1024

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_SURROGATE = re.compile(r"[\ud800-\udfff]")

# Files and folders that systems make for themselves. Several of the folders hold real pictures
# (previews), which nobody means to index.
_SYSTEM_NAMES = frozenset(
    {
        *("__macosx", ".ds_store", ".appledouble", ".fseventsd", ".localized", "icon\r"),
        *(".spotlight-v100", ".temporaryitems"),
        *("desktop.ini", "ehthumbs.db", "system volume information", "thumbs.db"),
        *("@eadir", ".@__thumb", ".directory", ".nomedia", ".thumbnails"),
        *("#snapshot", "@recently-snapshot", ".snapshot", ".snapshots", ".zfs", ".stversions"),
        *("@tmp", "lost+found", ".stfolder"),
        *(".git", ".gitattributes", ".gitignore", ".gitkeep", ".hg", ".svn"),
        *(".picasa.ini", "picasa.ini", "zbthumbnail.info"),
    }
)
_RECYCLE_BIN = re.compile(
    r"(^|/)([#@]recycle|\$recycle\.bin|recycler|\.(recycle|dtrash|trash(es|box)?)|\.trash(ed)?-[^/]*"
    r"|\.local/share/trash)(/|$)",
    re.IGNORECASE,
)
_NOTES = frozenset({"copying", "license", "md5sums", "readme", "sha256sums"})

# Pictures in formats that are not read (SVG, EPS) are left out on purpose: they fail,
# so that their owner learns that they cannot be found.
_EXTENSIONS = {
    # `lrv` and `mp` are videos: a GoPro's small copy of a clip, and a motion photo's movement.
    "sidecar file": "aae dop lrv md5 mp on1 pp3 sha1 sha256 tfw jgw thm xmp",
    "text or data file": "cfg csv db htm html ini json jsonl log md ndjson npy npz plist sqlite "
    "tsv txt xml yaml yml",
    "document": "doc docx numbers odp ods odt pages ppt pptx rtf xls xlsm xlsx",
    "sound file": "aac ac3 aif aiff amr caf flac m4a m4b m4r mka mp3 oga ogg opus wav weba wma",
    "program or shortcut": "bat dll exe lnk py sh url webloc",
}
_KINDS = {
    extension: kind for kind, extensions in _EXTENSIONS.items() for extension in extensions.split()
}


def normal_id(text: str) -> str:
    """The id that `text` names, in Unicode's composed form (NFC). Raises `invalid_id`.

    macOS spells accents in the decomposed form, and keyboards in the composed one.
    """
    image_id = unicodedata.normalize("NFC", text)
    if fault := _fault(image_id):
        shown = text if len(text) <= 120 else text[:120] + "..."
        raise LookalikeError("invalid_id", f"The id {shown!r} {fault}.")
    return image_id


def _fault(image_id: str) -> str | None:
    if not image_id:
        return "is empty"
    if _SURROGATE.search(image_id):
        return "is not valid Unicode: it holds a lone surrogate or bytes that are not UTF-8"
    if (size := len(image_id.encode())) > MAX_ID_BYTES:
        return f"takes {size:,} bytes, and the limit is {MAX_ID_BYTES:,}"
    if control := _CONTROL.search(image_id):
        return f"holds the control character U+{ord(control[0]):04X}"
    # An id ends a URL path, and browsers and proxies rewrite paths with any of the following.
    if image_id.startswith("/") or image_id.endswith("/"):
        return "starts or ends with a slash"
    parts = image_id.split("/")
    if "" in parts:
        return "holds two slashes in a row"
    if "." in parts or ".." in parts:
        return "has '.' or '..' as a part of its path"
    return None


def is_discarded(id: str) -> bool:
    """Whether a file lies in a recycle bin, or is named as Android names what it has trashed."""
    return bool(_RECYCLE_BIN.search(id))


def skip_reason(id: str) -> str | None:
    """Why a file found in a folder or archive is `skipped`, or None if it may be a picture.

    Only names known to be something else are skipped: a picture may have any extension, or none.
    """
    parts = id.lower().split("/")
    if is_discarded(id) or any(part in _SYSTEM_NAMES or part.startswith("._") for part in parts):
        return "system file"
    name = parts[-1]
    if name in _NOTES:
        return "text or data file"
    if name.endswith(":zone.identifier"):
        return "sidecar file"
    _, dot, extension = name.rpartition(".")
    return _KINDS.get(extension) if dot else None
