"""What can be said of deploy/ without running it."""

import json
import re
import subprocess
import tomllib
from pathlib import Path

import kubernetes_validate
import pytest
import yaml

from lookalike.api.names import POOLS
from lookalike.service.settings import Settings
from tests.faults import containers
from tests.faults.containers import DEPLOY, DOCKERFILE, pods, render_compose, render_kubernetes


@pytest.mark.parametrize("render", [render_compose, render_kubernetes])
def test_there_are_no_default_passwords(tmp_path: Path, search_path: str, render) -> None:
    refusal = render(tmp_path, search_path, secrets=False)
    assert refusal.returncode
    assert re.search(r"make-secrets|\.env", refusal.stderr)


def test_secrets_are_random_private_and_never_overwritten(tmp_path: Path) -> None:
    command = [DEPLOY / "make-secrets", file := tmp_path / ".env"]
    subprocess.run(command, check=True)
    text = file.read_text()
    assert len(set(re.findall(r"=([0-9a-f]{40})\n", text))) == text.count("\n") == 5
    assert file.stat().st_mode & 0o077 == 0
    assert subprocess.run(command, capture_output=True).returncode
    assert file.read_text() == text


@pytest.mark.parametrize("read", [containers.compose_containers, containers.kubernetes_containers])
def test_settings_exist_and_passwords_stay_where_they_are_needed(
    tmp_path: Path, search_path: str, read
) -> None:
    settings = {f"LOOKALIKE_{name.upper()}" for name in Settings.model_fields}
    for name, container in read(tmp_path, search_path).items():
        assert {key for key in container.environment if key.startswith("LOOKALIKE_")} <= settings
        assert ("LOOKALIKE_ADMIN_KEY" in container.environment) == (name == "gateway")
        assert not re.search(r"[0-9a-f]{40}", " ".join(container.command))


def test_compose_can_scale_each_pool_and_publishes_only_the_gateway(
    tmp_path: Path, search_path: str
) -> None:
    services = json.loads(render_compose(tmp_path, search_path).stdout)["services"]
    for pool in POOLS:
        assert not services[pool].keys() & {"container_name", "ports"}
    published = {
        name: each["ports"][0]["host_ip"] for name, each in services.items() if "ports" in each
    }
    assert published == {"gateway": "127.0.0.1"}
    assert all(each.get("user") or each["image"] == "lookalike" for each in services.values())


def test_workers_share_a_model_volume_on_a_folder_that_the_images_user_owns(
    tmp_path: Path, search_path: str
) -> None:
    (folder,) = re.findall(r"^ENV LOOKALIKE_MODEL_CACHE=(.*)", DOCKERFILE, re.MULTILINE)
    # Docker may discard what is made in a volume's folder after VOLUME.
    assert f"install -d -o lookalike -g lookalike {folder}\n" in DOCKERFILE.split("\nVOLUME")[0]
    services = json.loads(render_compose(tmp_path, search_path).stdout)["services"]
    for pool in POOLS:
        assert [(v["source"], v["target"]) for v in services[pool]["volumes"]] == [
            ("models", folder)
        ]


@pytest.mark.parametrize("read", [containers.compose_containers, containers.kubernetes_containers])
def test_the_object_store_sends_no_usage_reports(tmp_path: Path, search_path: str, read) -> None:
    assert "-master.telemetry=false" in read(tmp_path, search_path)["objects"].command[-1].split()


def test_manifests_meet_the_schemas_with_probes_limits_and_no_root(
    tmp_path: Path, search_path: str
) -> None:
    objects = list(yaml.safe_load_all(render_kubernetes(tmp_path, search_path).stdout))
    for each in objects:
        kubernetes_validate.validate(each, "1.34", strict=True)
    assert pods(objects).keys() == {"gateway", *POOLS, "redis", "broker", "objects"}
    for pod in pods(objects).values():
        (container,) = pod["containers"]
        assert pod["securityContext"]["runAsNonRoot"]
        assert container["securityContext"]["readOnlyRootFilesystem"]
        assert container.keys() >= {"readinessProbe", "livenessProbe"}
        assert container["resources"]["limits"].keys() == {"cpu", "memory"}


def test_the_image_is_not_root_and_its_context_holds_all_that_the_wheel_needs() -> None:
    assert re.findall(r"^USER (.*)", DOCKERFILE, re.MULTILINE) == ["10001:10001"]
    config = tomllib.loads((DEPLOY.parent / "pyproject.toml").read_text())
    wheel = config["tool"]["hatch"]["build"]["targets"]["wheel"]
    hook = wheel["hooks"]["custom"]["path"]
    needed = {"pyproject.toml", "constraints.txt", config["project"]["readme"], hook}
    needed |= set(wheel["packages"])
    copied = re.findall(r"^!(.*)", (DEPLOY / "Dockerfile.dockerignore").read_text(), re.MULTILINE)
    assert {path.split("/")[0] for path in needed} <= set(copied)
    assert re.findall(r"^ARG EXTRAS=(.*)", DOCKERFILE, re.MULTILINE) == [""]


def test_in_kubernetes_the_users_settings_win_and_nothing_is_lost_with_a_pod_or_the_stack(
    tmp_path: Path, search_path: str
) -> None:
    objects = list(yaml.safe_load_all(render_kubernetes(tmp_path, search_path).stdout))
    assert not {each["kind"] for each in objects} & {"Namespace", "PersistentVolumeClaim"}
    for part in ("gateway", *POOLS):
        pod = pods(objects)[part]
        (container,) = pod["containers"]
        assert "configMapRef" in container["envFrom"][-1]
        fixed = {each["name"] for each in container.get("env", [])}
        assert {name for name in fixed if name.startswith("LOOKALIKE_")} <= {"LOOKALIKE_ADMIN_KEY"}
        assert not any("emptyDir" in volume for volume in pod["volumes"])


def test_an_archive_is_mounted_read_only_in_every_part(tmp_path: Path, search_path: str) -> None:
    def run(*command: object) -> str:
        environment = {"PATH": search_path, "HOME": str(tmp_path), "ARCHIVE": "/mnt/nas"}
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)

    render_kubernetes(tmp_path, search_path)
    file = tmp_path / "kustomization.yaml"
    file.write_text(re.sub(r"# (- path:|  target:)", r"\1", file.read_text()))
    found = pods(list(yaml.safe_load_all(run("kubectl", "kustomize"))))
    files = ["--env-file", ".env", "-f", DEPLOY / "compose.yaml", "-f", DEPLOY / "archive.yaml"]
    services = json.loads(run("docker-compose", *files, "config", "--format", "json"))["services"]
    for part in ("gateway", *POOLS):
        mounts = found[part]["containers"][0]["volumeMounts"]
        assert {"name": "archive", "mountPath": "/archive", "readOnly": True} in mounts
        bound = [each for each in services[part]["volumes"] if each["type"] == "bind"]
        assert [(each["target"], each["read_only"]) for each in bound] == [("/archive", True)]
        assert services[part]["environment"]["LOOKALIKE_SOURCE_ROOTS"] == "/archive"
