"""Declaring a route once, for Flask, for the guard and for the OpenAPI document."""

from collections.abc import Callable, Mapping
from functools import wraps
from typing import Any, get_type_hints

from flask import Response, request
from flask_openapi import APIBlueprint, OpenAPI, Schema
from pydantic import BaseModel, Field, create_model

from lookalike.api.names import Role
from lookalike.schemas import CollectionName, ErrorAnswer, Request
from lookalike_gateway.parsing import refuse_unknown
from lookalike_gateway.signing import Signing, signer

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

    def add_to(self, app: OpenAPI) -> None:
        before = dict(app.paths)
        app.register_api(self.blueprint)
        # flask-openapi keeps only the last topic's methods of a path that two topics share.
        for path in before.keys() & self.blueprint.paths.keys():
            methods = {name: value for name, value in app.paths[path] if value}
            app.paths[path] = before[path].model_copy(update=methods)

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
                "title": f"{schema['title']}Form",
                "properties": {**parts, **schema["properties"]},
            }
        content = {media_type: {"schema": schema} for media_type, schema in bodies.items()}
        # openapi-python-client writes broken code for a required body with a choice of types.
        body = {"content": content, "required": bool(json or form or stream) and len(bodies) == 1}
        success: Any = answer
        model = answer if isinstance(answer, type) else None
        has_addresses = bool(model and "thumbnail_url" in str(model.model_json_schema()))
        if isinstance(answer, str):
            # Client generators know no other type for plain bytes.
            types = (answer, "application/octet-stream")
            success = {"content": {media_type: {"schema": FILE} for media_type in types}}

        def register(view: RouteFunction) -> RouteFunction:
            query = get_type_hints(view).get("query", Request)

            @wraps(view)
            def respond(**arguments: object) -> Response:
                sign = signer() if has_addresses else None
                refuse_unknown(query, form, reads_body=bool(bodies))
                if query is Request:
                    arguments.pop("query", None)
                result = view(**arguments)
                if model and has_addresses and isinstance(result, Response):
                    result = model.model_validate_json(result.get_data())  # A worker's answer.
                if isinstance(result, BaseModel):
                    context = {"prefix": request.script_root, "sign": sign}
                    text = result.model_dump_json(context=context)
                    return Response(text, status, mimetype="application/json")
                return result or Response(status=status)

            vars(respond)["role"] = role
            if has_addresses:
                # flask-openapi documents the parameters that it finds in the annotations.
                bases = (Signing,) if query is Request else (query, Signing)
                both = create_model(bases[0].__name__, __base__=bases)
                respond.__annotations__ = view.__annotations__ | {"query": both}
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
