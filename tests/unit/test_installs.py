"""Systems that are not supported, and installs that cannot be written to."""

import os
import platform
import runpy
import subprocess
import sys
import sysconfig
import tomllib
from pathlib import Path

import pytest
from packaging.specifiers import SpecifierSet

from lookalike_cli.stack import servers

ROOT = Path(__file__).parents[2]
SCRIPT = runpy.run_path(str(ROOT / "scripts" / "check_system.py"))

KERNEL = """
from lookalike.compute.kernels import kernel

@kernel
def double(number):
    return 2 * number

print(double(21), "loaded" if double.stats.cache_hits else "compiled")
"""


def pretend(monkeypatch, python, system, version, machine):
    answers = {
        "python_version_tuple": (*python.rstrip("t").split("."), "0"),
        "system": system,
        "machine": machine,
        "mac_ver": (version,),
        "libc_ver": ("glibc" if version else "", version),
    }
    for name, answer in answers.items():
        monkeypatch.setattr(platform, name, lambda answer=answer: answer)
    monkeypatch.setattr(sysconfig, "get_config_var", lambda _: python.endswith("t"))


@pytest.mark.parametrize(
    "system",
    [
        ("3.11", "Linux", "2.28", "x86_64"),
        ("3.14", "Linux", "2.41", "aarch64"),
        ("3.12", "Darwin", "15.0", "arm64"),
        ("3.13", "Darwin", "26.1.1", "arm64"),
    ],
)
def test_a_supported_system_passes(monkeypatch, system):
    pretend(monkeypatch, *system)
    assert SCRIPT["check"]() is None


@pytest.mark.parametrize(
    ("system", "named"),
    [
        (("3.10", "Linux", "2.36", "x86_64"), "CPython 3.10 on"),
        (("3.15", "Linux", "2.36", "x86_64"), "CPython 3.15 on"),
        (("3.14t", "Linux", "2.36", "x86_64"), "3.14 (free-threaded)"),
        (("3.11", "Linux", "2.17", "x86_64"), "glibc 2.17"),
        (("3.11", "Linux", "", "x86_64"), "without glibc"),
        (("3.11", "Linux", "2.36", "ppc64le"), "ppc64le"),
        (("3.11", "Darwin", "14.7", "arm64"), "macOS 14.7"),
        (("3.11", "Darwin", "15.5", "x86_64"), "macOS 15.5, x86_64"),
        (("3.11", "Windows", "", "AMD64"), "Windows, AMD64"),
    ],
)
def test_any_other_is_told_what_it_is_and_what_is_supported(monkeypatch, system, named):
    pretend(monkeypatch, *system)
    with pytest.raises(SystemExit) as refusal:
        SCRIPT["check"]()
    found, supported = refusal.value.code.split("\n", 1)
    assert named in found
    assert supported == SCRIPT["SUPPORTED"]


def test_the_package_declares_the_same_pythons():
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["requires-python"]
    allowed = SpecifierSet(declared).filter(f"3.{minor}" for minor in range(30))
    assert tuple(allowed) == SCRIPT["PYTHONS"]


@pytest.fixture
def no_home(tmp_path, monkeypatch):
    """A home below a file, where not even root can make a folder."""
    (tmp_path / "file").touch()
    for name in ("XDG_CACHE_HOME", "XDG_DATA_HOME", "NUMBA_CACHE_DIR", "LOOKALIKE_HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(tmp_path / "file" / "user"))


def test_a_read_only_install_runs_and_keeps_its_kernels_if_it_has_a_folder(no_home, tmp_path):
    def run(**variables):
        command = [sys.executable, tmp_path / "program.py"]
        return subprocess.check_output(command, env=os.environ | variables, text=True).strip()

    (tmp_path / "program.py").write_text(KERNEL)
    (tmp_path / "__pycache__").touch()
    assert run() == "42 compiled"
    home = tmp_path / "home"
    assert [run(LOOKALIKE_HOME=str(home)) for _ in range(2)] == ["42 compiled", "42 loaded"]
    assert home.stat().st_mode & 0o077 == 0


def test_without_a_users_cache_the_servers_are_fetched_into_the_home(
    no_home, tmp_path, monkeypatch
):
    async def install(prefix, _downloads):
        prefix.mkdir()

    monkeypatch.setattr(servers, "_install", install)
    monkeypatch.setenv("PATH", "")
    monkeypatch.setenv("LOOKALIKE_HOME", str(tmp_path / "home"))
    announced = []
    programs = servers.find_redis(announced.append), servers.find_minio(announced.append)
    assert all(Path(each).is_relative_to(tmp_path / "home") for each in programs)
    assert len(announced) == 1
