"""Keys, sessions and readiness."""

import json
from datetime import UTC, datetime
from typing import Annotated, Self

from pydantic import AfterValidator, AwareDatetime, BaseModel, Field, model_validator

from lookalike.api.names import Role
from lookalike.schemas.base import CollectionName, Error, Filter, Request, ServicePath
from lookalike.schemas.images import DeletionRequest


def _in_future(moment: datetime) -> datetime:
    if moment <= datetime.now(UTC):
        raise ValueError("that time has passed")
    return moment


def _storable(conditions: Filter) -> Filter:
    """NaN and infinity would be stored as null, which passes other pictures."""
    json.dumps(conditions, allow_nan=False)
    return conditions


_Expiry = Annotated[AwareDatetime, AfterValidator(_in_future)]
_KeptFilter = Annotated[Filter, Field(min_length=1), AfterValidator(_storable)]


class KeyRequest(Request):
    name: str = Field("", max_length=128)
    role: Role = "search"
    collection: CollectionName | None = Field(None, description="Short for one of `collections`.")
    collections: list[CollectionName] | None = Field(None, min_length=1, max_length=1000)
    filter: _KeptFilter | None = Field(None, description="It sees only these pictures.")
    expires_at: _Expiry | None = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.collection and self.collections:
            raise ValueError("give either collection or collections")
        if self.filter and self.role != "search":
            raise ValueError("a key with a filter is for searching only, so its role is `search`")
        return self


class ShareRequest(DeletionRequest):
    ids: list[str] | None = Field(None, min_length=1, max_length=1000)
    filter: _KeptFilter | None = None
    name: str = Field("", max_length=128)
    expires_at: _Expiry | None = Field(None, description="By default, in 30 days.")


class Key(BaseModel):
    id: str
    name: str
    role: Role
    collection: str | None = Field(description="The first of `collections`.")
    collections: list[str] | None = Field(None, description="Null for all.")
    filter: Filter | None = None
    images: int | None = Field(None, description="For a share by ids, how many were given.")
    created_at: datetime | None
    expires_at: datetime | None = None
    shared_by: str | None = Field(None, description="For a share, the id of the key that made it.")

    @model_validator(mode="after")
    def _both_spellings(self) -> Self:
        self.collections = self.collections or ([self.collection] if self.collection else None)
        self.collection = self.collections[0] if self.collections else None
        return self

    @property
    def is_filtered(self) -> bool:
        return bool(self.filter or self.images)

    def covers(self, collection: str | None) -> bool:
        """This collection or, given none, the whole service."""
        return self.collections is None or collection in self.collections


class NewKey(Key):
    key: str = Field(description="The secret. It is shown this once.")


class Share(NewKey):
    url: ServicePath = Field(description="Opens the web page with this key, as long as that lasts.")


class Link(BaseModel):
    code: str = Field(description="Open `/#sign-in=CODE` within an hour. It works once.")


class SignInRequest(Request):
    code: str = Field(max_length=256, description="A link's code, or a share's secret.")


class SignIn(BaseModel):
    key: str = Field(description="Acts as the key that made the link, for a week.")
    image: str | None = Field(description="The query that came with the link, in base64.")


class Session(BaseModel):
    id: str
    key: str = Field(description="The id of the key that it stands in for.")
    role: Role
    collection: str | None
    created_at: datetime
    expires_at: datetime


class Readiness(BaseModel):
    ready: bool
    checks: dict[str, str] = Field(description="`ok`, or the fault, for each part. Needs a key.")
    warnings: list[str] = Field([], description="Settings of Redis that risk data. Needs a key.")
    error: Error | None = None
