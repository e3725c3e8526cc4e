"""Checks the system when the wheel is built, which pip does before it looks for dependencies."""

import runpy
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class CheckSystem(BuildHookInterface):
    def initialize(self, version: str, build_data: "dict[str, Any]") -> None:
        runpy.run_path(str(Path(__file__).with_name("check_system.py")), run_name="__main__")
