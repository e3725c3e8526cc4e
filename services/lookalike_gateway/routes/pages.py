"""What a browser opens: the web page, and the API's documentation."""

from importlib.resources import files
from typing import Any, cast

from flask import Blueprint, Response, current_app, request, send_from_directory
from flask_openapi import OpenAPI

blueprint = Blueprint("pages", __name__)

_SWAGGER = str(files("flask_openapi_swagger") / "templates" / "swagger")


@blueprint.get("/")
def page() -> Response:
    return current_app.send_static_file("index.html")


@blueprint.get("/docs")
def docs() -> Response:
    return current_app.send_static_file("docs/index.html")


@blueprint.get("/docs/<path:name>")
def swagger_file(name: str) -> Response:
    return send_from_directory(_SWAGGER, name)


@blueprint.get("/openapi.json")
def openapi_document() -> dict[str, Any]:
    servers = {"servers": [{"url": request.script_root}]} if request.script_root else {}
    return {**cast(OpenAPI, current_app).api_doc, **servers}
