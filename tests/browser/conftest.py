"""One browser and one small collection serve every test. Each test gets a fresh, watched page."""

from collections.abc import Iterator
from typing import Any

import pytest
from playwright.sync_api import Browser, expect

from lookalike import Client
from tests.browser.chromium import chromium
from tests.browser.tab import GALLERY, PATIENCE_MS, PLACES, Tab, gallery_files

expect.set_options(timeout=PATIENCE_MS)


@pytest.fixture(scope="session")
def browser() -> Iterator[Browser]:
    with chromium() as running:
        yield running


@pytest.fixture(scope="session")
def _gallery(client: Client) -> None:
    files = gallery_files()
    rows = {
        name: {"label": "odd" if i % 2 else "even", "rank": i, "place": PLACES[i % 4]}
        for i, name in enumerate(files)
    }
    client.add(GALLERY, files.items(), manifest=rows)
    client.wait_until_idle(GALLERY)


@pytest.fixture
def device() -> dict[str, Any]:
    return {"viewport": {"width": 1280, "height": 800}}


@pytest.fixture
def tab(browser: Browser, client: Client, device: dict[str, Any], _gallery: None) -> Iterator[Tab]:
    """Fails the test if the page logs an error, or asks anything of another host."""
    with browser.new_context(**device) as context:
        context.set_default_timeout(PATIENCE_MS)
        opened = Tab(context.new_page(), client)
        yield opened
        faults = list(opened.faults)
        opened.page.unroute_all(behavior="ignoreErrors")
        assert faults == []
