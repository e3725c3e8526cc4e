"""SeaweedFS, which deploy/ runs, in MinIO's place."""

import os
import random
import secrets
import subprocess
import sys
from functools import partial
from pathlib import Path

from lookalike.service.settings import Settings
from lookalike.storage.servers.blobs import Blobs
from lookalike_cli.stack.plan import PRIVATE_PORTS
from tests.faults.traffic import running, until

HERE = Path(__file__).parent


def test_after_a_kill_it_never_denies_what_it_took_or_shows_what_it_erased(
    tmp_path: Path, search_path: str
) -> None:
    """Not even while it starts: a worker would take a missing object for a lost file."""
    address, key = f"127.0.0.1:{random.choice(PRIVATE_PORTS)}", secrets.token_hex(20)
    blobs = Blobs(Settings(s3_endpoint=address, s3_access_key=key, s3_secret_key=key))
    command = [str(HERE / "seaweedfs" / "minio"), "--address", address]
    environment = {"PATH": search_path, "MINIO_ROOT_USER": key, "MINIO_ROOT_PASSWORD": key}
    (tmp_path / "minio").mkdir()
    stored: dict[str, bytes] = {}

    def check(life: int) -> bool:
        if not life:
            blobs.create()
        for path, content in stored.items():
            assert blobs.get(path) == content
        assert {blob.path for blob in blobs.walk("kept/")} == stored.keys()
        # Left to itself, it would drop `kept2/` from a listing that resumes within `kept/`.
        if life:
            assert [blob.path for blob in blobs.walk("kept", after=max(stored))] == ["kept2/last"]
        return True

    def put(path: str) -> bool:
        blobs.put(path, content := secrets.token_bytes(20_000))
        stored[path] = content
        return True

    for life in range(3):
        with running(command, environment, cwd=tmp_path) as server:
            until(partial(check, life), "SeaweedFS")
            for number in range(20):
                until(partial(put, f"kept/{life}/{number}"), "a writable volume")
            until(lambda: blobs.put("kept2/last", b"") or True, "a writable volume")
            blobs.remove([f"kept/{life}/0"])
            del stored[f"kept/{life}/0"]
            server.kill()


def test_the_storage_tests_pass_on_seaweedfs(tmp_path: Path, search_path: str) -> None:
    files = [f"tests/integration/test_{name}.py" for name in ("ingest", "erasure", "recovery")]
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "--tb=short", f"--basetemp={tmp_path}", *files],
        cwd=HERE.parents[1],
        env=os.environ | {"PATH": os.pathsep.join([str(HERE / "seaweedfs"), search_path])},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout
    logs = [log.read_text() for log in tmp_path.rglob("minio.log")]
    assert logs
    assert all("Seaweed" in log for log in logs)
    print(done.stdout)
