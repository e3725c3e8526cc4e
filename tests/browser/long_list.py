"""A listing of any length, with no need to index it: one real record, under many ids."""

import json
import re
from bisect import bisect_right
from urllib.parse import parse_qs, urlsplit

from playwright.sync_api import Page, Route

from lookalike.schemas import Image

_SHAPES = [(640, 480), (480, 640), (720, 480), (640, 480), (480, 480), (854, 480), (720, 480)]

# It waits for changes and not for frames, so that waiting costs the page nothing.
_SCROLL_DOWN = """(id) => new Promise((resolve) => {
    const observer = new MutationObserver(step);
    function step() {
        const last = [...document.querySelectorAll(".tile")].at(-1);
        if (!(last?.dataset.id >= id)) return scrollTo(0, document.body.scrollHeight);
        observer.disconnect();
        resolve();
    }
    observer.observe(document.body, {subtree: true, childList: true, attributeFilter: ["style"]});
    step();
})"""


def name_of(number: int) -> str:
    return f"{number:06}.jpg"


class LongList:
    """Stands in for the service's listing. Take from `numbers` to delete pictures."""

    def __init__(self, page: Page, image: Image, count: int) -> None:
        self.numbers = list(range(count))
        self._page, self._record = page, json.loads(image.model_dump_json())
        page.route(re.compile(r"/images\?"), self._list)
        page.route(re.compile(r"/images/\d{6}\.jpg$"), self._show)

    def record(self, number: int) -> dict[str, object]:
        """Each has a checksum of its own, so the page fetches a thumbnail for each."""
        width, height = _SHAPES[number % len(_SHAPES)]
        own = {"id": name_of(number), "sha256": f"{number:064}", "width": width, "height": height}
        return self._record | own

    def scroll_down_to(self, number: int) -> None:
        """Go to the end of what is loaded, again and again, until that has this picture."""
        self._page.evaluate(_SCROLL_DOWN, name_of(number))

    def _list(self, route: Route) -> None:
        query = parse_qs(urlsplit(route.request.url).query)
        start = bisect_right(self.numbers, int(query.get("cursor", ["-1"])[0]))
        end = start + int(query["limit"][0])
        cursor = str(self.numbers[end - 1]) if end < len(self.numbers) else None
        items = list(map(self.record, self.numbers[start:end]))
        route.fulfill(json={"items": items, "next_cursor": cursor})

    def _show(self, route: Route) -> None:
        route.fulfill(json=self.record(int(route.request.url[-10:-4])))
