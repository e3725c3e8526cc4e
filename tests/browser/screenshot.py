"""Makes the README's picture: `python -m tests.browser.screenshot docs/images/search.webp`.

It shows a real search, among the photos that scikit-image and scikit-learn ship and edits of one.
"""

import io
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import skimage.data
import sklearn.datasets
from PIL import Image, ImageOps
from playwright.sync_api import Browser, expect

from lookalike import Client
from tests.browser.chromium import chromium
from tests.pictures import encode
from tests.stack import Stack

_SKIMAGE = (
    "astronaut.png brick.png camera.png chelsea.png coffee.png coins.png grass.png gravel.png "
    "hubble_deep_field.jpg ihc.png motorcycle_left.png motorcycle_right.png retina.jpg rocket.jpg"
)
_QUERY, _BOX = "motorcycle_left.jpg", (290, 120, 300, 290)


def samples() -> Iterator[tuple[str, bytes]]:
    files = [Path(skimage.data.__file__).with_name(name) for name in _SKIMAGE.split()]
    files += sorted(Path(sklearn.datasets.__file__).with_name("images").glob("*.jpg"))
    photos = {f"{file.stem}.jpg": Image.open(file).convert("RGB") for file in files}
    query = photos[_QUERY]
    photos["mirrored_grey.jpg"] = ImageOps.mirror(query.convert("L")).reduce(2)
    photos["tilted_crop.jpg"] = query.rotate(14, Image.Resampling.BICUBIC).crop((230, 70, 600, 430))
    for name, photo in photos.items():
        yield name, encode(photo, quality=92)


def capture(client: Client, browser: Browser, target: Path) -> None:
    client.add("samples", samples())
    client.wait_until_idle("samples")
    page = browser.new_page(viewport={"width": 1360, "height": 850}, device_scale_factor=1.5)
    page.goto(client.sign_in_link(view="search", collection="samples", id=_QUERY, box=_BOX))
    for shown in (".stage .loaded", ".confirmed", ".swatch"):
        expect(page.locator(shown).first).to_be_visible(timeout=60_000)
    expect(page.locator(".picture:not(.loaded)")).to_have_count(0, timeout=60_000)
    Image.open(io.BytesIO(page.screenshot(animations="disabled"))).save(target, quality=88)


if __name__ == "__main__":
    with (
        TemporaryDirectory() as home,
        Stack(Path(home)) as stack,
        stack.client() as client,
        chromium() as browser,
    ):
        capture(client, browser, Path(sys.argv[1]))
