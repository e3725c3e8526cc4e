"""A page under test, the pictures that it is tested on, and what a person does with both."""

import base64
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any
from urllib.parse import parse_qs, urlsplit

import numpy as np
from playwright.sync_api import (
    ConsoleMessage,
    Error,
    FilePayload,
    Locator,
    Page,
    Request,
    Route,
    expect,
)

from lookalike import Client
from tests.pictures import FORMS, encode, scene

PATIENCE_MS = 90_000
GALLERY = "gallery"
PLACES = ("Washington, DC", "Oslo", "Lima", "Lima")
NO_ANSWER = 0
MARKUP = "<img src=x onerror=alert(1)> #1 50%?.jpg"

# Headless Chromium has no desktop to drag from and no clipboard, so the events are made by hand.
_HAND_OVER = """([kind, name, text]) => {
    const transfer = new DataTransfer();
    transfer.items.add(new File([Uint8Array.from(atob(text), (c) => c.charCodeAt(0))], name));
    document.body.dispatchEvent(kind === "drop"
        ? new DragEvent(kind, {dataTransfer: transfer, bubbles: true, cancelable: true})
        : new ClipboardEvent(kind, {clipboardData: transfer, bubbles: true, cancelable: true}));
}"""


@cache
def gallery_files() -> dict[str, bytes]:
    """Scenes of 640 x 480, named by seed. Scene 20 is twice that, and so larger than a preview."""
    files = {f"scenes/{seed}.jpg": encode(scene(seed)) for seed in range(10)}
    return files | {
        "copies/0.png": encode(scene(0, (400, 300)), "PNG"),
        "left half of 1.jpg": encode(scene(1).crop((0, 0, 320, 480))),
        "right half of 1.jpg": encode(scene(1).crop((320, 0, 640, 480))),
        "turned.jpg": FORMS["jpeg-turned"](scene(20, (1280, 960))),
        "turned.heic": FORMS["heic-turned"](scene(21)),
        MARKUP: encode(scene(22)),
    }


def small(seed: int) -> bytes:
    return encode(scene(seed, (240, 180)))


def payload(name: str, content: bytes) -> FilePayload:
    return {"name": name, "mimeType": "application/octet-stream", "buffer": content}


class Tab:
    def __init__(self, page: Page, client: Client) -> None:
        self.page, self.client = page, client
        self.origin = client.url
        self.faults: list[str] = []
        self.urls: list[str] = []
        self._expected_statuses: set[int] = set()
        page.on("console", self._logged)
        page.on("pageerror", lambda error: self.faults.append(str(error.stack)))
        page.on("request", self._requested)

    def open(self, **route: Any) -> Page:
        """Follow a sign-in link to this route, in the gallery unless it names a collection."""
        self.page.goto(self.client.sign_in_link(**{"collection": GALLERY} | route))
        expect(self.page.get_by_role("navigation", name="Views")).to_be_visible()
        return self.page

    def allow(self, *statuses: int) -> None:
        """Chromium logs every request that fails. This test means to cause some."""
        self._expected_statuses.update(statuses)

    @contextmanager
    def slow(self, pattern: str | re.Pattern[str]) -> Iterator[None]:
        """Matching requests wait until the block ends."""
        waiting: list[Route] | None = []

        def handle(route: Route) -> None:
            with suppress(Error):  # The page may have given it up.
                route.fallback() if waiting is None else waiting.append(route)

        self.page.route(pattern, handle)
        yield
        held, waiting = waiting, None
        for route in held or ():
            handle(route)

    @contextmanager
    def failing(self, pattern: str | re.Pattern[str], status: int = NO_ANSWER) -> Iterator[None]:
        """Matching requests get this status until the block ends."""
        self.allow(status)
        broken = True

        def handle(route: Route) -> None:
            with suppress(Error):
                if not broken:
                    route.fallback()
                elif status:
                    route.fulfill(status=status)
                else:
                    route.abort()

        self.page.route(pattern, handle)
        yield
        broken = False

    @property
    def route(self) -> dict[str, list[str]]:
        return parse_qs(urlsplit(self.page.evaluate("location.href")).fragment)

    def button(self, name: str) -> Locator:
        return self.page.get_by_role("button", name=name, exact=True)

    def view(self, name: str) -> None:
        views = self.page.get_by_role("navigation", name="Views")
        if name not in ("Search", "Browse", "Add"):
            views.get_by_role("button", name="More").click()
        views.get_by_role("link", name=name).click()

    def agree(self, action: str) -> None:
        self.page.get_by_role("alertdialog").get_by_role("button", name=action, exact=True).click()

    def tile(self, image_id: str, within: str = "main") -> Locator:
        link = self.page.locator("a.frame").and_(self.page.get_by_label(image_id, exact=True))
        return self.page.locator(f"{within} .tile").filter(has=link)

    def open_tile(self, image_id: str) -> Locator:
        self.tile(image_id).locator("a.frame").click()
        return self.page.get_by_role("dialog")

    @property
    def names(self) -> Locator:
        return self.page.locator(".tile .name")

    def add_condition(self, field: str, comparison: str, value: str) -> None:
        form = self.page.get_by_role("form", name="Filter")
        form.get_by_label("Field").select_option(label=field)
        form.get_by_label("Comparison").select_option(label=comparison)
        form.get_by_label("Value", exact=True).fill(value)
        self.button("Apply").click()

    def choose(self, button: str, files: Any) -> None:
        with self.page.expect_file_chooser() as chooser:
            self.button(button).click()
        chooser.value.set_files(files)

    def hand_over(self, how: str, name: str, content: bytes) -> None:
        """`drop` or `paste` a file."""
        self.page.evaluate(_HAND_OVER, [how, name, base64.b64encode(content).decode()])

    def _logged(self, message: ConsoleMessage) -> None:
        failure = re.search(r"Failed to load resource: (?:.*status of (\d+))?", message.text)
        expected = failure and int(failure[1] or NO_ANSWER) in self._expected_statuses
        url = message.location["url"]
        # A list may still show a picture that has just left, and whose thumbnail is then gone.
        is_gone = failure and failure[1] == "404" and re.search("/(thumbnails|previews)/", url)
        if message.type == "error" and not (expected or is_gone):
            self.faults.append(f"{message.text} ({url})")

    def _requested(self, request: Request) -> None:
        self.urls.append(request.url)
        if not request.url.startswith((self.origin, "blob:", "data:")):
            self.faults.append(f"A request left for {request.url}")


def on_screen(element: Locator) -> np.ndarray:
    """Left, top, right and bottom, in the window's pixels."""
    expect(element).to_be_visible()
    sides = (
        "e => { const r = e.getBoundingClientRect(); return [r.left, r.top, r.right, r.bottom] }"
    )
    return np.array(element.evaluate(sides))


def share_of(inner: Locator, outer: Locator) -> np.ndarray:
    """Where `inner` is drawn: its left, top, right and bottom, as shares of `outer`."""
    corners, (origin, end) = on_screen(inner).reshape(2, 2), on_screen(outer).reshape(2, 2)
    return ((corners - origin) / (end - origin)).ravel()
