"""A stack in an unfriendly shell: no forks, other programs' variables, and a path prefix."""

import os
from pathlib import Path

import psutil

from lookalike import Client
from lookalike.api.names import POOLS
from tests.api import Api, code, picture, pictures
from tests.stack import Stack


def test_it_works_with_spawned_processes_and_heeds_no_stray_variable(tmp_path: Path) -> None:
    stack = Stack(tmp_path, api_key="a-clients-key", path_prefix="/look")
    paths = [str(Path(__file__).with_name("spawn")), os.environ.get("PYTHONPATH")]
    stack.user_environment |= {
        "PYTHONPATH": os.pathsep.join(filter(None, paths)),
        "CELERY_BROKER_URL": "memory://",
    }
    with stack, Api(stack, "spawned") as api, Api(stack, "spawned", "a-clients-key") as stranger:
        assert api.add(pictures(range(3)))["counts"]["indexed"] == 3
        api.idle()
        assert api.found(picture(1))[0] == "1.jpg"
        assert code(stranger.get("")) == (401, "unauthorized")
        with Client(f"{stack.url}/look", stack.key) as behind_a_proxy:
            assert behind_a_proxy.image("spawned", "1.jpg").original_url.startswith("/look/v1/")
        assert api.ok("GET", "/look/openapi.json")["servers"] == [{"url": "/look"}]
        for pool in POOLS:
            children = psutil.Process(stack.pid(pool)).children()
            assert any("spawn_main" in " ".join(child.cmdline()) for child in children)
        assert '"message": "Work ended"' in stack.log("extract")
