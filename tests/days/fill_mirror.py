"""Usage: python3 tests/days/fill_mirror.py FOLDER

Downloads the packages that the three days install, with pip, npm and cargo as this machine has
them configured, and lays them out in FOLDER as the registries of `http://packages.test` serve them.
"""

import hashlib
import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

MIRROR = "http://packages.test"
WHEELS = ["pytest==9.2.0", "ruff==0.17.8", "setuptools==84.2.1"]
NODE_PACKAGES = ["@vitest/coverage-v8@4.1.12", "oxlint@1.100.0", "vite@8.4.6", "vitest@4.1.12"]
CRATE = "itoa"


def output(*command: str | Path, cwd: Path) -> str:
    return subprocess.run(command, cwd=cwd, check=True, stdout=subprocess.PIPE, text=True).stdout


def write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def add_wheels(folder: Path) -> None:
    output("python3", "-m", "pip", "download", "--only-binary=:all:", *WHEELS, cwd=folder)
    for wheel in list(folder.glob("*.whl")):
        project = wheel.name.split("-")[0].lower().replace("_", "-")
        write(folder / project / "index", f'<a href="../{wheel.name}">{wheel.name}</a>')


def add_node_packages(folder: Path, project: Path) -> None:
    write(project / "package.json", "{}")
    output("npm", "install", "--ignore-scripts", "--no-audit", *NODE_PACKAGES, cwd=project)
    locked = json.loads((project / "package-lock.json").read_text())["packages"]
    del locked[""]
    versions: dict[str, dict[str, object]] = {}
    installed = []
    # The lock file also describes the packages for other platforms, which npm asks about.
    for path, entry in locked.items():
        name, version = path.rpartition("node_modules/")[2], entry["version"]
        tarball = f"{name.lstrip('@').replace('/', '-')}-{version}.tgz"
        dist = {"tarball": f"{MIRROR}/npm/{tarball}", "integrity": entry["integrity"]}
        entry.pop("resolved", None)
        versions.setdefault(name, {})[version] = entry | {"name": name, "dist": dist}
        if (project / path).exists():
            installed.append(f"{name}@{version}")
    for name, described in versions.items():
        document = {"name": name, "dist-tags": {"latest": max(described)}, "versions": described}
        write(folder / name.replace("/", "%2f"), json.dumps(document))
    output("npm", "pack", "--silent", "--prefer-offline", *installed, cwd=folder)


def add_crate(folder: Path, project: Path) -> None:
    write(project / "Cargo.toml", f'package.name = "empty"\ndependencies.{CRATE} = "1"\n')
    write(project / "src/lib.rs", "")
    metadata = json.loads(output("cargo", "metadata", "-q", "--format-version=1", cwd=project))
    package = next(package for package in metadata["packages"] if package["name"] == CRATE)
    # Cargo unpacks `cache/REGISTRY/NAME.crate` as `src/REGISTRY/NAME`.
    source = Path(package["manifest_path"]).parent
    archive = source.parents[2] / "cache" / source.parent.name / f"{source.name}.crate"
    shutil.copy(archive, folder)
    checksum = hashlib.sha256(archive.read_bytes()).hexdigest()
    entry = {"name": CRATE, "vers": package["version"], "cksum": checksum}
    write(folder / CRATE[:2] / CRATE[2:4] / CRATE, json.dumps(entry | {"deps": [], "features": {}}))
    write(folder / "config.json", json.dumps({"dl": MIRROR + "/cargo/{crate}-{version}.crate"}))


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    pip, npm, cargo = (Path(sys.argv[1]).resolve() / name for name in ["pip", "npm", "cargo"])
    for folder in [pip, npm, cargo]:
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
    with tempfile.TemporaryDirectory() as scratch:
        add_wheels(pip)
        add_node_packages(npm, Path(scratch, "npm"))
        add_crate(cargo, Path(scratch, "cargo"))


if __name__ == "__main__":
    main()
