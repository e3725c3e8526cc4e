"""Everything that is taken from a picture's pixels, and kept so that they are not needed again."""

from dataclasses import dataclass

from lookalike.api.names import DescriptorName, Preset
from lookalike.vision.appearance import Appearance, describe_appearance
from lookalike.vision.descriptors import find_keypoints
from lookalike.vision.keypoints import Keypoints
from lookalike.vision.objects import Objects, find_objects
from lookalike.vision.picture import Picture
from lookalike.vision.thumbnails import open_thumbnail


@dataclass(frozen=True)
class Features:
    """`width` and `height` are the upright original's."""

    width: int
    height: int
    format: str
    keypoints: Keypoints
    objects: Objects
    appearance: Appearance


@dataclass(frozen=True)
class Extract:
    """A picture as the index knows it."""

    features: Features
    thumbnail: bytes

    def preview(self) -> Picture:
        return open_thumbnail(self.thumbnail, self.features.width, self.features.height)


def extract_features(picture: Picture, descriptor: DescriptorName, preset: Preset) -> Features:
    keypoints = find_keypoints(picture, descriptor, preset)
    objects = find_objects(picture, keypoints, preset)
    appearance = describe_appearance(picture)
    return Features(picture.width, picture.height, picture.format, keypoints, objects, appearance)
