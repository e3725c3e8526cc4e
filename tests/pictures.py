"""Synthetic pictures for tests, and the forms that people's files come in."""

import io
import re
from collections.abc import Callable
from functools import partial

import imagecodecs
import numpy as np
import pillow_heif
import tifffile
from PIL import ExifTags, Image, ImageCms, ImageDraw, ImageOps

pillow_heif.register_heif_opener()


def scene(seed: int, size: tuple[int, int] = (640, 480)) -> Image.Image:
    """Shapes scattered over a coloured wash: rich in keypoints, and different for each seed.

    A seed gives the same layout at every size, so two sizes of it match.
    """
    rng = np.random.default_rng(seed)
    tint = rng.uniform(40, 215, 3)
    wash = np.clip(tint + rng.normal(0, 40, (3, 4, 3)), 0, 255).astype(np.uint8)
    image = Image.fromarray(wash).resize(size, Image.Resampling.BICUBIC)
    draw = ImageDraw.Draw(image)
    for radius in np.geomspace(0.16, 0.012, 420) ** 1.15:
        # Irregular polygons: circles and rectangles would look alike in every scene.
        corners = int(rng.integers(3, 8))
        angles = np.sort(rng.uniform(0, 2 * np.pi, corners))
        spokes = radius * rng.uniform(0.5, 1.5, (corners, 1))
        points = rng.random(2) + spokes * np.column_stack([np.cos(angles), np.sin(angles)])
        colour = np.clip(tint + rng.normal(0, 30, 3) + rng.uniform(-130, 130), 0, 255)
        draw.polygon((points * size).ravel().tolist(), fill=tuple(int(c) for c in colour))
    return image


def encode(image: Image.Image, format: str = "JPEG", **options: object) -> bytes:
    """The bytes of `image` saved as a file; `options` are Pillow's for that format."""
    file = io.BytesIO()
    image.save(file, format, **options)
    return file.getvalue()


def turned(image: Image.Image, orientation: int, format: str = "JPEG", **options: object) -> bytes:
    """A file that stores `image` turned or mirrored, and the EXIF orientation that undoes it."""
    methods = "FLIP_LEFT_RIGHT ROTATE_180 FLIP_TOP_BOTTOM TRANSPOSE ROTATE_90 TRANSVERSE ROTATE_270"
    if orientation > 1:
        image = image.transpose(Image.Transpose[methods.split()[orientation - 2]])
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    return encode(image, format, exif=exif.tobytes(), **options)


def tiff(samples: np.ndarray, **options: object) -> bytes:
    """A TIFF of samples that Pillow cannot write; `options` are tifffile's."""
    file = io.BytesIO()
    tifffile.imwrite(file, samples, **options)
    return file.getvalue()


def _with_more_frames(image: Image.Image, format: str) -> bytes:
    return encode(image, format, save_all=True, append_images=[ImageOps.invert(image)])


def _with_hidden_corner(image: Image.Image, format: str) -> bytes:
    image = image.convert("RGBA")
    image.paste((255, 0, 255, 0), (0, 0, image.width // 10, image.height // 10))
    return encode(image, format)


def _with_profile(image: Image.Image) -> bytes:
    """Stored as BGR, with a profile that says so: the colours are wrong unless it is honoured."""
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    profile = re.sub(rb"[rb]XYZ", lambda tag: b"bXYZ" if tag[0] == b"rXYZ" else b"rXYZ", srgb)
    return encode(Image.merge("RGB", image.split()[::-1]), icc_profile=profile)


def _deep(image: Image.Image, factor: int) -> np.ndarray:
    return np.asarray(image, dtype=np.uint16) * factor


_QUICK_HEIC = {"enc_params": {"preset": "ultrafast"}}

FORMS: dict[str, Callable[[Image.Image], bytes]] = {
    "jpeg": encode,
    "jpeg-progressive": partial(encode, progressive=True),
    "jpeg-cmyk": lambda image: encode(image.convert("CMYK")),
    "jpeg-turned": partial(turned, orientation=6),
    "jpeg-broken-exif": partial(encode, exif=b"Exif\0\0MM\0*\xff\xff\xff\xffbroken"),
    "jpeg-cut-short": lambda image: encode(image)[:-100],
    "jpeg-profile": _with_profile,
    "mpo": partial(_with_more_frames, format="MPO"),
    "png": partial(encode, format="PNG"),
    "png-palette": lambda image: encode(image.quantize(), "PNG"),
    "png-transparent": partial(_with_hidden_corner, format="PNG"),
    "png-animated": partial(_with_more_frames, format="PNG"),
    "png-16-bit": lambda image: bytes(imagecodecs.png_encode(_deep(image, 257))),
    "png-16-bit-grey": lambda image: encode(Image.fromarray(_deep(image.convert("L"), 257)), "PNG"),
    "webp": partial(encode, format="WEBP"),
    "webp-transparent": partial(_with_hidden_corner, format="WEBP"),
    "webp-animated": partial(_with_more_frames, format="WEBP"),
    "gif": partial(encode, format="GIF"),
    "gif-animated": partial(_with_more_frames, format="GIF"),
    "bmp": partial(encode, format="BMP"),
    "ppm": partial(encode, format="PPM"),
    "tiff": partial(encode, format="TIFF", compression="tiff_lzw"),
    "tiff-pages": partial(_with_more_frames, format="TIFF"),
    "tiff-lab": lambda image: encode(image.convert("LAB"), "TIFF"),
    "tiff-12-bit": lambda image: tiff(_deep(image, 16), compression="lzw"),
    "tiff-float": lambda image: tiff(np.asarray(image, np.float32) / 255, photometric="rgb"),
    "tiff-float-grey": lambda image: encode(image.convert("F"), "TIFF"),
    "heic": partial(encode, format="HEIF", **_QUICK_HEIC),
    "heic-turned": partial(turned, orientation=6, format="HEIF", **_QUICK_HEIC),
    "avif": partial(encode, format="AVIF", speed=10),
    "avif-turned": partial(turned, orientation=6, format="AVIF", speed=10),
}
"""Ways to save an RGB picture that all still show it. Names that end in `grey` lose its colour."""
