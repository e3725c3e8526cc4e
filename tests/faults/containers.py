"""The files of deploy/, rendered by Compose and by kustomize, as what each container would run."""

import base64
import json
import re
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

DEPLOY = Path(__file__).parents[2] / "deploy"
DOCKERFILE = (DEPLOY / "Dockerfile").read_text()


@dataclass(frozen=True)
class Container:
    command: Sequence[str]
    environment: Mapping[str, str]
    probes: Sequence[Sequence[str]]
    """Commands that succeed inside it once it is healthy."""


def render_compose(
    folder: Path, search_path: str, *, secrets: bool = True
) -> subprocess.CompletedProcess[str]:
    shutil.copy(DEPLOY / "compose.yaml", folder)
    if secrets:
        subprocess.run([DEPLOY / "make-secrets", folder / ".env"], check=True)
    return _run(["docker-compose", "config", "--format", "json"], folder, search_path)


def render_kubernetes(
    folder: Path, search_path: str, *, secrets: bool = True
) -> subprocess.CompletedProcess[str]:
    ignore = shutil.ignore_patterns("*.env")
    shutil.copytree(DEPLOY / "kubernetes", folder, ignore=ignore, dirs_exist_ok=True)
    if secrets:
        subprocess.run([DEPLOY / "make-secrets", folder / ".env"], check=True)
    return _run(["kubectl", "kustomize"], folder, search_path)


def compose_containers(folder: Path, search_path: str) -> dict[str, Container]:
    # `config` leaves a literal dollar doubled, so that its output can be read again.
    services = json.loads(render_compose(folder, search_path).stdout.replace("$$", "$"))["services"]
    return {
        name: _container(
            service["image"],
            service.get("entrypoint"),
            service["command"],
            service["environment"],
            [service["healthcheck"]["test"][1:]] if "healthcheck" in service else [],
        )
        for name, service in services.items()
    }


def kubernetes_containers(folder: Path, search_path: str) -> dict[str, Container]:
    objects = list(yaml.safe_load_all(render_kubernetes(folder, search_path).stdout))
    data = {each["metadata"]["name"]: each["data"] for each in objects if "data" in each}
    found = {}
    for name, pod in pods(objects).items():
        (container,) = pod["containers"]
        environment: dict[str, str] = {}
        for source in container.get("envFrom", []):
            if secret := source.get("secretRef"):
                environment |= {k: _decoded(v) for k, v in data[secret["name"]].items()}
            else:
                environment |= data[source["configMapRef"]["name"]]
        for variable in container.get("env", []):
            if secret := variable.get("valueFrom", {}).get("secretKeyRef"):
                value = _decoded(data[secret["name"]][secret["key"]])
            else:
                value = variable["value"]
            environment[variable["name"]] = value
        probes = [_probe(probe) for key, probe in container.items() if key.endswith("Probe")]
        command, arguments = container.get("command"), container.get("args", [])
        found[name] = _container(container["image"], command, arguments, environment, probes)
    return found


def pods(objects: Sequence[Any]) -> dict[str, Any]:
    return {
        each["metadata"]["name"]: each["spec"]["template"]["spec"]
        for each in objects
        if each["kind"] in ("Deployment", "StatefulSet")
    }


def _container(
    image: str,
    entrypoint: Sequence[str] | None,
    arguments: Sequence[str],
    environment: Mapping[str, str],
    probes: Sequence[Sequence[str]],
) -> Container:
    if "lookalike" in image:
        (line,) = re.findall(r"^ENTRYPOINT (.*)", DOCKERFILE, re.MULTILINE)
        # They share this checkout's compiled kernels. For each to compile its own takes minutes.
        built_in = dict(re.findall(r"^ENV (?!PATH|NUMBA)(\w+)=(.*)", DOCKERFILE, re.MULTILINE))
        entrypoint, environment = json.loads(line), {**built_in, **environment}
    assert entrypoint, "Another image's own entrypoint could not be tested."
    # conda-forge's SeaweedFS, which the tests run, is older than this option.
    arguments = [each.replace(" -s3.port.lance=0", "") for each in arguments]
    return Container([*entrypoint, *arguments], environment, probes)


def _decoded(secret: str) -> str:
    return base64.b64decode(secret).decode()


def _probe(probe: Any) -> list[str]:
    if get := probe.get("httpGet"):
        url = f"http://127.0.0.1:{get['port']}{get['path']}"
        return ["python", "-c", f"import urllib.request as r; r.urlopen({url!r})"]
    if tcp := probe.get("tcpSocket"):
        address = ("127.0.0.1", tcp["port"])
        return ["python", "-c", f"import socket; socket.create_connection({address})"]
    return probe["exec"]["command"]


def _run(command: list[str], folder: Path, search_path: str) -> subprocess.CompletedProcess[str]:
    environment = {"PATH": search_path, "HOME": str(folder)}
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
