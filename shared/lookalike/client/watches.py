"""The client's methods for watches, alerts and webhooks."""

from collections.abc import Iterator, Sequence

from lookalike.client.connection import body, route
from lookalike.client.jobs import JobMethods
from lookalike.schemas import (
    Alert,
    EventType,
    NewWebhook,
    Page,
    Watch,
    WatchRequest,
    Webhook,
    WebhookRequest,
)


class WatchMethods(JobMethods):
    def watch(self, collection: str, name: str, *, against: str) -> Watch:
        """Screen what `collection` indexes from now on against a list, which may be itself."""
        path = route("collections", collection, "watches", name)
        return self._connection.call(Watch, "PUT", path, json=body(WatchRequest, against=against))

    def watches(self, collection: str) -> list[Watch]:
        path = route("collections", collection, "watches")
        return self._connection.call(Page[Watch], "GET", path).items

    def delete_watch(self, collection: str, name: str) -> None:
        path = route("collections", collection, "watches", name)
        self._connection.send("DELETE", path, repeatable=False)

    def alerts(
        self, collection: str, *, after: int | None = None, watch: str | None = None
    ) -> Iterator[Alert]:
        """Oldest first. `after` is the `number` of the last one that was seen."""
        path = route("collections", collection, "alerts")
        return self._connection.pages(Page[Alert], path, cursor=after, watch=watch)

    def dismiss_alert(self, collection: str, number: int) -> None:
        path = route("collections", collection, "alerts", str(number))
        self._connection.send("DELETE", path, repeatable=False)

    def webhooks(self) -> list[Webhook]:
        return self._connection.call(Page[Webhook], "GET", route("webhooks")).items

    def create_webhook(
        self, url: str, events: Sequence[EventType] = ("alert", "job")
    ) -> NewWebhook:
        request, path = body(WebhookRequest, url=url, events=events), route("webhooks")
        return self._connection.call(NewWebhook, "POST", path, json=request, repeatable=False)

    def delete_webhook(self, id: str) -> None:
        self._connection.send("DELETE", route("webhooks", id), repeatable=False)
