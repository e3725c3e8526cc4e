"""The HTTP API as any program would use it, without our own client in between."""

import time
from functools import cache
from urllib.parse import quote

import httpx

from tests.pictures import encode, scene


@cache
def picture(seed, size=(240, 180)):
    return encode(scene(seed, size), quality=90)


def pictures(seeds):
    return {f"{seed}.jpg": picture(seed) for seed in seeds}


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "The condition never held."
        time.sleep(0.05)
    return result


def code(response):
    """The status and code of an error object."""
    assert set(response.json()["error"]) == {"code", "message"}
    return response.status_code, response.json()["error"]["code"]


class Api(httpx.Client):
    """Relative paths are within one collection; `/v1/...` ones go from the root."""

    def __init__(self, stack, collection, key=None):
        headers = {"Authorization": f"Bearer {key or stack.key}"}
        super().__init__(headers=headers, timeout=120, trust_env=False)
        self.root, self.name = stack.url, collection

    def build_request(self, method, url, **options):
        within = f"/v1/collections/{self.name}/{url}".rstrip("/")
        return super().build_request(
            method, self.root + (url if url[:1] == "/" else within), **options
        )

    def ok(self, method, path="", **options):
        response = self.request(method, path, **options)
        assert response.is_success, response.text
        return response.json() if response.content else None

    def send_files(self, files=None, manifest=None, **fields):
        parts = [("images", each) for each in dict(files or {}).items()]
        parts += [("manifest", ("manifest.csv", manifest))] if manifest else []
        return self.ok("POST", "images", files=parts or None, data=fields)

    def add(self, files=None, manifest=None, **fields):
        return self.wait(self.send_files(files, manifest, **fields))

    def wait(self, job):
        job = self.ok("GET", f"/v1/jobs/{job['id']}", params={"wait": 100})
        assert job["finished_at"], job
        counts = dict(job["counts"])
        assert counts.pop("total") == sum(counts.values())
        return job

    def idle(self):
        return eventually(lambda: (state := self.ok("GET"))["idle"] and state, 120)

    def listing(self, path, **query):
        page = {"next_cursor": ""}
        while (cursor := page["next_cursor"]) is not None:
            page = self.ok("GET", path, params=query | ({"cursor": cursor} if cursor else {}))
            yield from page["items"]

    def ids(self, **query):
        return [image["id"] for image in self.listing("images", **query)]

    def outcomes(self, job):
        """Each file's status, or its error's code if it has one."""
        items = self.listing(f"/v1/jobs/{job['id']}/items", limit=3)
        return {item["id"]: (item["error"] or {}).get("code", item["status"]) for item in items}

    def image(self, image_id):
        return self.ok("GET", f"images/{quote(image_id)}")

    def search(self, content=None, **fields):
        if content is None:
            return self.ok("POST", "search", json=fields)
        return self.ok("POST", "search", files={"image": ("query.jpg", content)}, data=fields)

    def found(self, content=None, **fields):
        return [result["id"] for result in self.search(content, **fields)["results"]]
