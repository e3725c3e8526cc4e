"""Fetches the web page's libraries into `web/vendor`: `python scripts/vendor_web.py`. Needs npm.

They are kept in the project so that the page needs no build step and no other host. The only
change to them is that an import names a neighbouring file, since an import map would be an inline
script, which the page's Content-Security-Policy forbids.
"""

import re
import subprocess
import tarfile
from pathlib import Path
from tempfile import TemporaryDirectory

VENDOR = Path(__file__).parents[1] / "services/lookalike_gateway/web/vendor"

# Each package's modules: the name that it is imported by, and its path in the package.
PACKAGES = {
    "preact@11.3.0": {"preact": "dist/preact.mjs", "preact/hooks": "hooks/dist/hooks.mjs"},
    "@preact/signals@2.12.0": {"@preact/signals": "dist/signals.mjs"},
    "@preact/signals-core@1.15.0": {"@preact/signals-core": "dist/signals-core.mjs"},
    "htm@3.1.1": {"htm": "dist/htm.mjs"},
}


def file_name(module: str) -> str:
    return f"{module.rpartition('/')[2]}.js"


def fetch(package: str, modules: dict[str, str]) -> None:
    with TemporaryDirectory() as folder:
        subprocess.run(["npm", "pack", "--silent", package], cwd=folder, check=True)
        with tarfile.open(next(Path(folder).iterdir())) as archive:
            archive.extractall(folder, filter="data")
        root = Path(folder, "package")
        licence = f"{Path(file_name(next(iter(modules)))).stem}.LICENSE"
        (VENDOR / licence).write_bytes((root / "LICENSE").read_bytes())
        for module, path in modules.items():
            code = (root / path).read_text().partition("//# sourceMappingURL")[0].strip()
            code = re.sub(r'from"([^"]+)"', lambda found: f'from"./{file_name(found[1])}"', code)
            (VENDOR / file_name(module)).write_text(f"// {package}. See {licence}.\n{code}\n")


if __name__ == "__main__":
    VENDOR.mkdir(exist_ok=True)
    for package, modules in PACKAGES.items():
        fetch(package, modules)
