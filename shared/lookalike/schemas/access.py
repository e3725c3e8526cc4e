"""Keys, sessions and readiness."""

from datetime import datetime

from pydantic import BaseModel, Field

from lookalike.api.names import Role
from lookalike.schemas.base import (
    CollectionName,
    Error,
    Request,
)


class KeyRequest(Request):
    name: str = Field("", max_length=128)
    role: Role = "search"
    collection: CollectionName | None = None


class Key(BaseModel):
    id: str
    name: str
    role: Role
    collection: str | None
    created_at: datetime | None


class NewKey(Key):
    key: str = Field(description="The secret. It is shown this once.")


class Link(BaseModel):
    code: str = Field(description="Open `/#sign-in=CODE` within an hour. It works once.")


class SignInRequest(Request):
    code: str = Field(max_length=256)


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
