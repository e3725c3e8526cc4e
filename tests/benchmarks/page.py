"""What a long list costs the web page: `python -m tests.benchmarks.page [SIZE]`. Needs Chromium.

Browse is scrolled down until SIZE pictures are loaded. The floor is the same with 1,000. Times are
means of the processor's time on the page's main thread; a frame at 60 Hz has 16.7 ms. The listing
and the search's answer are made up, since the service's own speed is measured elsewhere.
Thumbnails come from a real stack while frames are timed, and are held back otherwise.
"""

import sys
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.browser.chromium import chromium
from tests.browser.long_list import LongList, name_of
from tests.pictures import encode, scene
from tests.stack import Stack

FLOOR, PAGE, MOST_RESULTS = 1000, 200, 1000
FRAMES, TIMES = 200, 10
WIDTH, HEIGHT = 1440, 900

_HOLD_THUMBNAILS = """
    const real = fetch;
    window.holding = true;
    fetch = (url, ...rest) =>
        holding && `${url}`.includes("/thumbnails/") ? new Promise(() => {}) : real(url, ...rest);
"""
# Three screens a second, at 60 Hz.
_SCROLL_UP = """async (frames) => {
    holding = false;
    for (let frame = 0; frame < frames; frame++) {
        scrollBy(0, -innerHeight / 20);
        await new Promise(requestAnimationFrame);
    }
    holding = true;
}"""
_SETTLE = "async () => { for (const _ of [1, 2, 3]) await new Promise(requestAnimationFrame) }"
# A tab that is shown again asks the service at once.
_REFRESH = """(id) => new Promise((resolve) => {
    new MutationObserver((_, observer) => {
        if (!document.querySelector(`[data-id="${id}"]`)) resolve(observer.disconnect());
    }).observe(document.body, {subtree: true, childList: true});
    dispatchEvent(new Event("visibilitychange"));
})"""


class Trial:
    """A page with a long list, and the figures that have been taken of it."""

    def __init__(self, page, client, count):
        self.page, self.client, self.figures = page, client, {}
        self.list = LongList(page, client.image("page", "one.jpg"), count)
        self._devtools = page.context.new_cdp_session(page)
        self._devtools.send("Performance.enable", {"timeDomain": "threadTicks"})
        page.add_init_script(_HOLD_THUMBNAILS)

    def open(self, **route):
        self.page.goto(self.client.sign_in_link(collection="page", **route))
        self.page.locator(".tile").first.wait_for()

    def scroll(self):
        with self._timed("a frame, ms", FRAMES):
            self.page.evaluate(_SCROLL_UP, FRAMES)
        self.figures["tiles drawn"] = self.page.locator(".tile").count()

    def resize(self):
        with self._timed("a resize, ms", TIMES):
            for time in range(1, TIMES + 1):
                self.page.set_viewport_size({"width": WIDTH - 100 * (time % 2), "height": HEIGHT})
                self.page.evaluate(_SETTLE)

    def refresh(self):
        """The first picture goes. That is the worst case, since every other one moves."""
        self.page.evaluate("scrollTo(0, 0)")
        with self._timed("a refresh, ms", TIMES):
            for _ in range(TIMES):
                gone = name_of(self.list.numbers.pop(0))
                self.client.update("page", "one.jpg", metadata={"gone": gone})
                self.page.evaluate(_REFRESH, gone)

    def load_more(self, loaded):
        self.list.scroll_down_to(loaded + PAGE - 1)
        with self._timed("one more page, ms", TIMES):
            self.list.scroll_down_to(loaded + (TIMES + 1) * PAGE - 1)

    def weigh(self):
        self._devtools.send("HeapProfiler.collectGarbage")
        self.figures["heap, MB"] = round(self._metric("JSHeapUsedSize") / 1e6)

    @contextmanager
    def _timed(self, name, times):
        self.page.evaluate(_SETTLE)
        before = self._metric("TaskDuration")
        yield
        self.figures[name] = round(1000 * (self._metric("TaskDuration") - before) / times, 1)

    def _metric(self, name):
        found = self._devtools.send("Performance.getMetrics")["metrics"]
        return next(each["value"] for each in found if each["name"] == name)


def browsing(page, client, size):
    trial = Trial(page, client, size + (TIMES + 5) * PAGE)
    trial.open(view="browse")
    trial.list.scroll_down_to(size - 1)
    trial.weigh()
    trial.scroll()
    trial.resize()
    trial.load_more(size + PAGE)
    trial.refresh()
    return trial.figures


def searching(page, client, size):
    trial = Trial(page, client, size)
    said = {"verdict": "similar", "score": 0.5, "found": []}
    results = [trial.list.record(n) | said for n in range(size)]
    page.route("**/search", lambda route: route.fulfill(json={"results": results, "took_ms": 1}))
    trial.open(text="anything", limit=size)
    trial.list.scroll_down_to(size - 1)
    trial.weigh()
    trial.scroll()
    trial.resize()
    return trial.figures


if __name__ == "__main__":
    most = int(sys.argv[1]) if sys.argv[1:] else 100_000
    with (
        TemporaryDirectory() as home,
        Stack(Path(home)) as stack,
        stack.client() as client,
        chromium() as browser,
    ):
        client.add("page", [("one.jpg", encode(scene(0)))])
        client.wait_until_idle("page")
        for measure, size in ((browsing, FLOOR), (browsing, most), (searching, MOST_RESULTS)):
            with browser.new_context(viewport={"width": WIDTH, "height": HEIGHT}) as context:
                figures = measure(context.new_page(), client, size)
            print(f"{measure.__name__.capitalize()} {size:,} pictures")
            for name, figure in figures.items():
                print(f"  {name:<18} {figure:>6}", flush=True)
