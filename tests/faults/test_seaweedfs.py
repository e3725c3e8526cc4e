"""The integration tests that face storage, with SeaweedFS in MinIO's place."""

import os
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent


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
