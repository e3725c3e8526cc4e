"""Watches, their alerts, and the webhooks that tell of alerts and of ended jobs."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import AnyHttpUrl, BaseModel, Field, UrlConstraints

from lookalike.schemas.base import CollectionName, Request
from lookalike.schemas.search import Result

EventType = Literal["alert", "job"]


class WatchRequest(Request):
    against: CollectionName = Field(description="The list. It may be the collection itself.")


class Watch(BaseModel):
    name: str
    against: str
    list_missing: bool = Field(description="No collection has that name now, so pictures wait.")
    created_at: datetime
    waiting: int = Field(description="Pictures that wait for a model, a rebuild or the list.")
    failed: int = Field(description="Pictures left unscreened. Setting the watch again retries.")


class Alert(Result):
    """The new picture, with what a search with it would say of the `listed` one."""

    number: int = Field(
        description="Rises with each alert. As a `cursor`, it gives the later ones."
    )
    collection: str
    watch: str
    against: str
    raised_at: datetime
    listed: Result


class WebhookRequest(Request):
    url: Annotated[AnyHttpUrl, UrlConstraints(max_length=2000)]
    events: list[EventType] = Field(["alert", "job"], min_length=1)


class Webhook(BaseModel):
    id: str
    url: str
    events: list[EventType]
    created_at: datetime
    pending: int = Field(0, description="Events that are still to be delivered.")
    delivered: int = 0
    failures: int = Field(0, description="Attempts that failed.")
    given_up: int = Field(0, description="Events not delivered within a day, or while disabled.")
    last_error: str | None = Field(None, description="Null again after a delivery.")
    last_error_at: datetime | None = None
    disabled: bool = Field(False, description="Its receiver has answered 410 Gone.")


class NewWebhook(Webhook):
    secret: str = Field(description="Signs its events. It is shown this once.")
