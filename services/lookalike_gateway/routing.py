"""Declaring a route once, for Flask, for the guard and for the OpenAPI document."""

from collections.abc import Callable, Mapping
from functools import wraps
from typing import Any

from flask import Response
from flask_openapi import APIBlueprint, Schema
from pydantic import BaseModel, Field

from lookalike.api.names import Role
from lookalike.schemas import CollectionName, ErrorAnswer, Request

RouteFunction = Callable[..., BaseModel | Response | None]

COLLECTION = "/v1/collections/<collection>"
FILE = {"type": "string", "format": "binary"}


class CollectionPath(BaseModel):
    collection: CollectionName


class ImagePath(CollectionPath):
    id: str = Field(description="May hold slashes.")


class Paging(BaseModel):
    cursor: str | None = Field(None, description="The `next_cursor` of the page before.")
    limit: int = Field(100, ge=1, le=1000)


class CountedPaging(Paging):
    cursor: str | None = Field(None, pattern=r"^[0-9]{1,12}$")


class Routes:
    """The routes of one topic. Called, it gives the decorator for one."""

    def __init__(self, topic: str) -> None:
        self.blueprint = APIBlueprint(topic, __name__, abp_tags=[{"name": topic}])

    def __call__(
        self,
        route: str,
        role: Role | None,
        answer: type[BaseModel] | str | None,
        status: int = 200,
        *,
        json: type[BaseModel] | None = None,
        form: type[BaseModel] | None = None,
        parts: Mapping[str, object] | None = None,
        stream: str | None = None,
    ) -> Callable[[RouteFunction], RouteFunction]:
        """`answer` is a model or a media type. The keywords describe the bodies that it takes."""
        method, rule = route.split()
        bodies: dict[str, Any] = {stream: FILE} if stream else {}
        if json:
            bodies["application/json"] = self._schema(json)
        if parts:
            schema = self._schema(form or Request)
            bodies["multipart/form-data"] = schema | {
                "properties": {**parts, **schema["properties"]}
            }
        content = {media_type: {"schema": schema} for media_type, schema in bodies.items()}
        body = {"content": content, "required": bool(json or form or stream)}
        success = {"content": {answer: {"schema": FILE}}} if isinstance(answer, str) else answer

        def register(view: RouteFunction) -> RouteFunction:
            @wraps(view)
            def respond(**arguments: object) -> Response:
                result = view(**arguments)
                if isinstance(result, BaseModel):
                    return Response(result.model_dump_json(), status, mimetype="application/json")
                return result or Response(status=status)

            vars(respond)["role"] = role
            getattr(self.blueprint, method.lower())(
                rule,
                operation_id=view.__name__,
                responses={status: success, 400: ErrorAnswer, "default": ErrorAnswer},
                security=[{"key": []}] if role else None,
                openapi_extensions={"x-role": role} if role else None,
                **({"request_body": body} if content else {}),
            )(respond)
            return view

        return register

    def _schema(self, model: type[BaseModel]) -> dict[str, Any]:
        schema = model.model_json_schema(ref_template="#/components/schemas/{model}")
        for name, definition in schema.pop("$defs", {}).items():
            self.blueprint.components_schemas[name] = Schema(**definition)
        return schema
