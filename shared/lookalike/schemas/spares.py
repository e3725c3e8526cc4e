"""Resolving groups of duplicates: keeping one picture of each, and moving its spares to the bin."""

from pydantic import Field

from lookalike.schemas.base import Request


class ResolveAllRequest(Request):
    scan: str = Field(max_length=64, description="The job of the scan whose groups were shown.")
