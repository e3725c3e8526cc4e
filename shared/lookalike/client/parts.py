"""The client's methods for the pages, moments and regions of a file."""

from collections.abc import Iterator, Mapping, Sequence

from lookalike.api.ids import normal_id
from lookalike.client.connection import body, route
from lookalike.client.jobs import JobMethods
from lookalike.schemas import ImagePart, Page, Part, PartOf, PartText, Result

GivenPart = Part | Mapping[str, object]
"""A result's `part`, or `{"page": 3}`, `{"seconds": 12.4}` or `{"region": [0, 720, 720, 720]}`."""
GivenExample = str | Result | PartOf | Mapping[str, object]
"""An id, a result with its part, or `{"id": "a.pdf", "part": {"page": 3}}`."""


class PartMethods(JobMethods):
    def parts(self, collection: str, id: str) -> Iterator[ImagePart]:
        """A file's pages, moments and regions, in order. An ordinary picture has one part."""
        return self._connection.pages(Page[ImagePart], image_route(collection, "parts", id))

    def texts(self, collection: str, id: str) -> Iterator[PartText]:
        """What is printed in each part of a file."""
        return self._connection.pages(Page[PartText], image_route(collection, "texts", id))

    def thumbnail(self, collection: str, id: str, part: GivenPart | None = None) -> bytes:
        path = image_route(collection, "thumbnails", id)
        return self._connection.send("GET", path, params=_position(part)).content

    def preview(
        self, collection: str, id: str, part: GivenPart | None = None, *, side: int = 1600
    ) -> bytes:
        """An upright JPEG of a picture or of a part, at most `side` pixels long."""
        path, query = image_route(collection, "previews", id), _position(part) | {"side": side}
        return self._connection.send("GET", path, params=query).content


def named_examples(examples: Sequence[GivenExample] | None) -> Sequence[GivenExample] | None:
    if not isinstance(examples, list | tuple):
        return examples
    return [PartOf(id=e.id, part=e.part) if isinstance(e, Result) else e for e in examples]


def _position(part: GivenPart | None) -> dict[str, str]:
    return Part(**body(Part, **dict(part))).parameters if part else {}


def image_route(collection: str, kind: str, image_id: str) -> str:
    return route("collections", collection, kind, *normal_id(image_id).split("/"))
