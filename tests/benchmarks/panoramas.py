"""Peak memory and time of decoding a 200-megapixel panorama, in each format.

    python -m tests.benchmarks.panoramas DIR

Writes about 3 GB of files to DIR, and reuses them next time. Linux only: it reads ru_maxrss in KiB.
"""

import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import cv2
import pillow_heif
from PIL import Image

from lookalike.vision.decoding import decode
from tests.pictures import scene

PANORAMAS: dict[str, tuple[str, dict[str, Any]]] = {
    "baseline.jpg": ("RGB", {}),
    "progressive-444.jpg": ("RGB", {"progressive": True, "subsampling": 0}),
    "progressive-cmyk.jpg": ("CMYK", {"progressive": True}),
    "rgba.png": ("RGBA", {"compress_level": 1}),
    "grey.gif": ("L", {}),
    "rgb.bmp": ("RGB", {}),
    "plain.tif": ("RGB", {}),
    "lzw.tif": ("RGB", {"compression": "tiff_lzw"}),
    "one-strip.tif": ("RGB", {"compression": "tiff_adobe_deflate", "strip_size": 2**30}),
    "float.tif": ("F", {}),
    "lossless.webp": ("RGB", {"lossless": True, "method": 0, "quality": 0}),
    "tiled.heic": ("RGB", {"quality": 30, "enc_params": {"preset": "ultrafast"}}),
    "420.avif": ("RGB", {"speed": 10}),
    "444.avif": ("RGB", {"speed": 10, "subsampling": "4:4:4"}),
}


def write_panorama(path: Path) -> None:
    Image.MAX_IMAGE_PIXELS = None
    pillow_heif.options.GRID_TILE_SIZE = 1024
    mode, options = PANORAMAS[path.name]
    width = 16_383 if path.suffix == ".webp" else 20_000  # As wide as a WebP can be.
    scene(1, (width, 10_000)).convert(mode).save(path, **options)


def measure(path: Path) -> str:
    cv2.setNumThreads(1)
    started = time.process_time()
    with path.open("rb") as file:
        decode(file)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    return f"{path.name:24}{time.process_time() - started:5.1f} s {peak / 1e9:6.2f} GB"


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    # A fresh process for each step, so that each peak is its own.
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        for path in (folder / name for name in PANORAMAS):
            if not path.exists():
                pool.submit(write_panorama, path).result()
            print(pool.submit(measure, path).result(), flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
