"""A listing of any length, with no need to index it: one real record, under many ids."""

import json
import re
from urllib.parse import parse_qs, urlsplit

from playwright.sync_api import Page, Route

from lookalike.schemas import Image

_AT_THE_END = """last => {
    scrollTo(0, document.body.scrollHeight);
    return document.querySelector(`[data-id="${last}"]`);
}"""


def name_of(number: int) -> str:
    return f"{number:06}.jpg"


def list_many(page: Page, image: Image, count: int) -> None:
    """Each has a checksum of its own, so the page fetches a thumbnail for each."""
    record = json.loads(image.model_dump_json())

    def numbered(number: int) -> dict[str, object]:
        return record | {"id": name_of(number), "sha256": f"{number:064}"}

    def listing(route: Route) -> None:
        query = parse_qs(urlsplit(route.request.url).query)
        start = int(query.get("cursor", ["0"])[0])
        end = min(start + int(query["limit"][0]), count)
        items = list(map(numbered, range(start, end)))
        route.fulfill(json={"items": items, "next_cursor": str(end) if end < count else None})

    def one(route: Route) -> None:
        route.fulfill(json=numbered(int(route.request.url[-10:-4])))

    page.route(re.compile(r"/images\?"), listing)
    page.route(re.compile(r"/images/\d{6}\.jpg$"), one)


def scroll_to_the_end(page: Page, count: int) -> None:
    page.wait_for_function(_AT_THE_END, arg=name_of(count - 1))
