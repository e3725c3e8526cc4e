"""A user of the bin, back-fill, reviews, a watch and a webhook, in collections of their own.

Each request is sent until it is acknowledged, and its effect is checked once its job has ended.
"""

from collections.abc import Iterator
from functools import partial
from itertools import count

from lookalike import LookalikeError
from tests.faults.traffic import Api, picture, pictures, until
from tests.receiver import Receiver

NAME = "shop"
_SEEDS = range(50, 54)


class Shop:
    def __init__(self, url: str, key: str, receiver: Receiver) -> None:
        self._api, self._receiver = Api(url, key, NAME), receiver
        self._client, self._steps = self._api.client, self._work()
        self._listed: dict[str, str] = {}
        """By id, the listed picture of which it is a copy."""
        self._labels: dict[str, str] = {}
        self._jobs: set[str] = set()
        Api(url, key, "banned").add(pictures("", _SEEDS))
        self._client.watch(NAME, "rights", against="banned")
        self._secret = self._client.create_webhook(receiver.url).secret

    def act(self, _: object) -> str:
        return next(self._steps)

    def check(self) -> None:
        """At rest, and also after a rebuild."""
        until(partial(self._client.configure, NAME, read_text=True), "the setting")
        self._api.settle()
        until(lambda: not self._client.webhooks()[0].pending, "the deliveries")
        images = list(self._client.images(NAME))
        assert self._api.found() == sorted(self._listed) == sorted(each.id for each in images)
        assert {each.id: each.label for each in images}.items() >= self._labels.items()
        assert self._client.collection(NAME).signals["text"].images == len(images)
        assert not list(self._client.bin(NAME))
        alerts = [(each.id, each.listed.id) for each in self._client.alerts(NAME)]
        assert sorted(alerts) == sorted(self._listed.items())
        told = partial(self._receiver.events, self._secret, collection=NAME)
        assert sorted(each["id"] for each in told("alert").values()) == sorted(self._listed)
        assert {each["id"] for each in told("job").values()} >= self._jobs

    def _work(self) -> Iterator[str]:
        client = self._client
        for number in count():
            seed, name = _SEEDS[number % len(_SEEDS)], f"{number}.jpg"
            until(partial(client.configure, NAME, read_text=False), "the setting")
            self._jobs.add(self._api.add({name: picture(seed)}).id)
            self._listed[name] = f"{seed}.jpg"
            if number < len(_SEEDS) or number % 2:
                self._labels[name] = f"kind {seed}"
                until(partial(client.update, NAME, name, label=self._labels[name]), "a label")
            until(partial(client.configure, NAME, read_text=True), "the setting")
            yield "back-fills"

            self._run(client.move_to_bin, name)
            (binned,) = until(lambda: list(client.bin(NAME)), "the bin")
            assert (binned.id, binned.label) == (name, self._labels.get(name))
            try:
                self._run(client.restore_from_bin, name)
            except LookalikeError as error:
                # An earlier request may have restored it, and got no answer.
                if error.status != 404:
                    raise
            yield "moves to the bin and back"

            if number >= len(_SEEDS):
                self._run(client.start_review, "unlabelled")
                self._run(partial(client.apply_review, min_confidence=0), "unlabelled")
                yield "reviews"

    def _run(self, method, argument: str) -> None:
        job = self._api.outcome(until(partial(method, NAME, argument, wait=False), "a job"))
        assert job.status == "succeeded", (job, list(self._client.job_items(job)))
        self._jobs.add(job.id)
