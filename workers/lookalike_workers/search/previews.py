"""Any stored file as a JPEG, for browsers, which show few of the formats that are indexed."""

import base64
import io
import math

from PIL import Image

from lookalike.storage.collections import CollectionStore
from lookalike.storage.files.catalog import Catalog
from lookalike.storage.layout import digest
from lookalike.storage.search.queries import PartPreviewRequest, Preview
from lookalike_workers.files.stored import StoredUpload

# More than any ordinary camera gives, and few enough for the broker to carry.
_MAX_PIXELS = 64_000_000


def answer_preview(collection: CollectionStore, request: PartPreviewRequest) -> Preview:
    upload = Catalog(collection).current(request.id)
    part = upload.part(upload.find_part(request.part))
    shorter, longer = sorted(
        request.part.region[2:] if request.part and request.part.region else part[:2]
    )
    side = min(request.side, math.isqrt(_MAX_PIXELS * longer // shorter))
    with StoredUpload(collection, digest(request.id), upload).open() as media:
        picture = media.still(request.part or part.position).picture(side=side)
    file = io.BytesIO()
    Image.fromarray(picture.pixels).save(file, "JPEG", quality=90, subsampling=0)
    return Preview(jpeg=base64.b64encode(file.getvalue()).decode())
