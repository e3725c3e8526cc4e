"""What scrolling costs the web page: `python -m tests.benchmarks.page [SIZE]`. Needs Chromium.

Browse is scrolled to the end of a list, so that all of it is loaded, and then back up for some
frames, at three screens a second. The floor is the same in a list of 1,000. Times are the
processor's, on the page's main thread; a frame at 60 Hz has 16.7 ms. The listing is made up, since
the service's own speed is measured elsewhere. Thumbnails come from a real stack.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.browser.chromium import chromium
from tests.browser.long_list import list_many, scroll_to_the_end
from tests.pictures import encode, scene
from tests.stack import Stack

FLOOR, FRAMES = 1000, 200

_SCROLL_UP = """async (frames) => {
    for (let frame = 0; frame < frames; frame++) {
        scrollBy(0, -innerHeight / 20);
        await new Promise(requestAnimationFrame);
    }
}"""


def measure(client, browser, size):
    with browser.new_context(viewport={"width": 1440, "height": 900}) as context:
        context.set_default_timeout(600_000)
        page = context.new_page()
        list_many(page, client.image("page", "one.jpg"), size)
        page.goto(client.sign_in_link(view="browse", collection="page"))
        scroll_to_the_end(page, size)
        devtools = context.new_cdp_session(page)
        devtools.send("HeapProfiler.collectGarbage")
        devtools.send("Performance.enable", {"timeDomain": "threadTicks"})
        page.evaluate(_SCROLL_UP, FRAMES)
        spent = metrics(devtools)["TaskDuration"]
        devtools.send("HeapProfiler.collectGarbage")
        heap, tiles = metrics(devtools)["JSHeapUsedSize"], page.locator(".tile").count()
        return f"{size:>9,} {1000 * spent / FRAMES:>10.1f} {tiles:>11} {heap / 1e6:>7.0f}"


def metrics(devtools):
    found = devtools.send("Performance.getMetrics")["metrics"]
    return {each["name"]: each["value"] for each in found}


if __name__ == "__main__":
    with (
        TemporaryDirectory() as home,
        Stack(Path(home)) as stack,
        stack.client() as client,
        chromium() as browser,
    ):
        client.add("page", [("one.jpg", encode(scene(0)))])
        print(" pictures ms a frame tiles drawn heap MB")
        for size in (FLOOR, int(sys.argv[1]) if sys.argv[1:] else 100_000):
            print(measure(client, browser, size), flush=True)
