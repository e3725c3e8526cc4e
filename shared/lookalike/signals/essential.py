"""The signals that every searchable picture has."""

from collections.abc import Sequence

from lookalike.index.segments import Encoded
from lookalike.schemas import CollectionSettings
from lookalike.signals.signal import Row, Setup, Signal
from lookalike.vision.features import Extract, Features, extract_features
from lookalike.vision.packing import pack_features, unpack_features
from lookalike.vision.picture import Picture
from lookalike.vision.thumbnails import check_thumbnail, make_thumbnail


class KeypointsAndObjects(Signal[Features]):
    name, is_essential = "features", True

    def version(self, settings: CollectionSettings) -> str:
        return f"{settings.preset}-{settings.descriptor}"

    def compute(self, pictures: Sequence[Picture], setup: Setup) -> list[Features]:
        descriptor, preset = setup.settings.descriptor, setup.settings.preset
        return [extract_features(picture, descriptor, preset) for picture in pictures]

    def encode(self, value: Features, row: Row) -> Encoded:
        return row.model.encode(Extract(value, row.values[THUMBNAIL.name]))

    def dump(self, value: Features, settings: CollectionSettings) -> bytes:
        return pack_features(value, settings.descriptor, settings.preset)

    def load(self, content: bytes) -> Features:
        return unpack_features(content)


class Thumbnail(Signal[bytes]):
    name, is_essential = "thumbnail", True

    def version(self, settings: CollectionSettings) -> str:
        return ""

    def compute(self, pictures: Sequence[Picture], setup: Setup) -> list[bytes]:
        return list(map(make_thumbnail, pictures))

    def dump(self, value: bytes, settings: CollectionSettings) -> bytes:
        return value

    def load(self, content: bytes) -> bytes:
        check_thumbnail(content)
        return content


FEATURES, THUMBNAIL = KeypointsAndObjects(), Thumbnail()


class LookVector(Signal[Features]):
    """It stands in for any picture or query that lacks a better vector, so it is always made."""

    name, is_essential, source = "look", True, FEATURES

    def encode(self, value: Features, row: Row) -> Encoded:
        return row.model.encode_look(value)


LOOK_VECTOR = LookVector()
