"""Makes the README's picture: `python -m tests.browser.screenshot docs/images/search.webp`.

It shows two real searches, by words and by picture, among the photos that scikit-image and
scikit-learn ship and edits of one. It downloads the default model, unless this machine has it.
"""

import io
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import skimage.data
import sklearn.datasets
from PIL import Image, ImageOps
from playwright.sync_api import Browser, Page, expect

from lookalike import Client
from lookalike.api.names import DEFAULT_MODEL
from lookalike.service.settings import Settings
from tests.browser.chromium import chromium
from tests.pictures import encode
from tests.stack import Stack

_SKIMAGE = (
    "astronaut.png brick.png camera.png chelsea.png coffee.png coins.png grass.png gravel.png "
    "hubble_deep_field.jpg ihc.png motorcycle_left.png motorcycle_right.png retina.jpg rocket.jpg"
)
_QUERY, _BOX = "motorcycle_left.jpg", (290, 120, 300, 290)
_WORDS, _WIDTH = "a spacecraft on its launch pad", 1360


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
    page = browser.new_page(viewport={"width": _WIDTH, "height": 900}, device_scale_factor=1.5)
    page.goto(client.sign_in_link(collection="samples", text=_WORDS))
    above = shot(page, [".similar"], 0, ".similar .tile")
    page.goto("about:blank")
    page.goto(client.sign_in_link(collection="samples", id=_QUERY, box=_BOX))
    below = shot(page, [".stage .loaded", ".confirmed", ".swatch"], 61, ".query")
    both = Image.new("RGB", (above.width, above.height + below.height))
    both.paste(above)
    both.paste(below, (0, above.height))
    both.save(target, quality=88)


def shot(page: Page, awaited: list[str], top: int, last: str) -> Image.Image:
    """The page from `top` down to the end of `last`, once all that is `awaited` shows."""
    for each in awaited:
        expect(page.locator(each).first).to_be_visible(timeout=120_000)
    blank = "a.frame:not(:has(.picture.loaded))"
    expect(page.locator(blank)).to_have_count(0, timeout=120_000)
    bottom = page.locator(last).first.evaluate("each => each.getBoundingClientRect().bottom")
    clip = {"x": 0, "y": top, "width": _WIDTH, "height": bottom - top}
    return Image.open(io.BytesIO(page.screenshot(animations="disabled", clip=clip)))


if __name__ == "__main__":
    with (
        TemporaryDirectory() as home,
        Stack(
            Path(home), embedding_model=DEFAULT_MODEL, model_cache=Settings().model_cache
        ) as stack,
        stack.client() as client,
        chromium() as browser,
    ):
        capture(client, browser, Path(sys.argv[1]))
