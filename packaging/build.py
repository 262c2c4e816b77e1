#!/usr/bin/env python3
"""Packs built binaries as a tarball, a wheel and an MCP bundle.

The platform is read from the binaries, so they may be cross-compiled. The same input gives the
same bytes.
"""

import argparse
import base64
import gzip
import hashlib
import io
import json
import re
import sys
import tarfile
import tomllib
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

PROJECT = Path(__file__).resolve().parent.parent
SERVER = "mcp-toolhub"
PROGRAMS = (SERVER, "mcp-toolhub-admin")
# 1980-01-01, the earliest time that a zip file can hold.
TIMESTAMP = 315532800


class PackagingError(Exception):
    pass


@dataclass(frozen=True)
class Platform:
    # As Node.js and bundle manifests spell it.
    system: str
    processor: str
    wheel_tag: str

    @property
    def label(self) -> str:
        system = {"darwin": "macos", "win32": "windows"}.get(self.system, self.system)
        return f"{system}-{self.processor}"


@dataclass(frozen=True)
class Member:
    content: bytes
    mode: int = 0o644


Members = dict[str, Member]


def platform_of(binaries: list[bytes]) -> Platform:
    kinds = {system_and_processor(binary) for binary in binaries}
    if len(kinds) > 1:
        raise PackagingError("the two programs are built for different platforms")
    system, processor = kinds.pop()
    if system == "darwin":
        tag = "macosx_11_0_" + ("arm64" if processor == "aarch64" else processor)
    elif system == "win32":
        tag = "win_arm64" if processor == "aarch64" else "win_amd64"
    else:
        tag = linux_tag(b"".join(binaries), processor)
    return Platform(system, processor, tag)


def system_and_processor(binary: bytes) -> tuple[str, str]:
    def number(offset: int, size: int) -> int:
        return int.from_bytes(binary[offset : offset + size], "little")

    if binary.startswith(b"\x7fELF"):
        system, machine = "linux", number(18, 2)
    elif binary.startswith(b"\xcf\xfa\xed\xfe"):
        system, machine = "darwin", number(4, 4)
    elif binary.startswith(b"MZ"):
        system, machine = "win32", number(number(60, 4) + 4, 2)
    else:
        raise PackagingError("a program is not a Linux, macOS or Windows executable")
    if machine in (0x3E, 0x01000007, 0x8664):
        return system, "x86_64"
    if machine in (0xB7, 0x0100000C, 0xAA64):
        return system, "aarch64"
    raise PackagingError("a program is built for neither x86_64 nor aarch64")


def linux_tag(binaries: bytes, processor: str) -> str:
    """The oldest C library that the programs run with, which installers check."""
    glibc = [int(minor) for minor in re.findall(rb"\0GLIBC_2\.(\d+)", binaries)]
    if glibc:
        return f"manylinux_2_{max(17, *glibc)}_{processor}"
    musl = f"musllinux_1_2_{processor}"
    is_static = b"/ld-musl-" not in binaries
    return f"manylinux_2_17_{processor}.{musl}" if is_static else musl


def read_programs(folder: Path, version: str) -> Members:
    suffix = ".exe" if (folder / f"{SERVER}.exe").is_file() else ""
    programs = {}
    for name in (program + suffix for program in PROGRAMS):
        if not (folder / name).is_file():
            raise PackagingError(f"{folder / name} is missing; run `cargo build --release` first")
        programs[name] = Member((folder / name).read_bytes(), 0o755)
        if version.encode() not in programs[name].content:
            raise PackagingError(f"{folder / name} is not a build of version {version}")
    return programs


def under(folder: str, members: Members) -> Members:
    return {f"{folder}/{name}": member for name, member in members.items()}


def manual() -> Members:
    paths = [PROJECT / "README.md", PROJECT / "CHANGELOG.md", *sorted(PROJECT.glob("docs/*"))]
    return {path.relative_to(PROJECT).as_posix(): Member(path.read_bytes()) for path in paths}


def tarball(members: Members) -> bytes:
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for name, member in members.items():
            info = tarfile.TarInfo(name)
            info.size, info.mode, info.mtime = len(member.content), member.mode, TIMESTAMP
            archive.addfile(info, io.BytesIO(member.content))
    return gzip.compress(packed.getvalue(), compresslevel=6, mtime=TIMESTAMP)


def zipped(members: Members) -> bytes:
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, member in members.items():
            info = zipfile.ZipInfo(name)
            # Unix, so that the mode counts.
            info.create_system, info.external_attr = 3, (0o100000 | member.mode) << 16
            archive.writestr(info, member.content, zipfile.ZIP_DEFLATED)
    return packed.getvalue()


def wheel(stem: str, package: dict[str, Any], platform: Platform, programs: Members) -> bytes:
    """The programs are the wheel's scripts, so no Python starts with them."""
    metadata = (
        f"Metadata-Version: 2.1\nName: {package['name']}\nVersion: {package['version']}\n"
        f"Summary: {package['description']}\nDescription-Content-Type: text/markdown\n\n"
    )
    tags = "".join(f"Tag: py3-none-{tag}\n" for tag in platform.wheel_tag.split("."))
    about = f"Wheel-Version: 1.0\nGenerator: {SERVER}\nRoot-Is-Purelib: false\n{tags}"
    members = under(f"{stem}.data/scripts", programs) | {
        f"{stem}.dist-info/METADATA": Member(metadata.encode() + manual()["README.md"].content),
        f"{stem}.dist-info/WHEEL": Member(about.encode()),
    }
    record_name, record = f"{stem}.dist-info/RECORD", ""
    for name, member in members.items():
        digest = base64.urlsafe_b64encode(hashlib.sha256(member.content).digest()).decode()
        record += f"{name},sha256={digest.rstrip('=')},{len(member.content)}\n"
    return zipped(members | {record_name: Member(f"{record}{record_name},,\n".encode())})


def bundle(package: dict[str, Any], platform: Platform, programs: Members) -> bytes:
    server = f"server/{next(iter(programs))}"
    manifest = {
        "manifest_version": "0.3",
        "name": package["name"],
        "display_name": "MCP ToolHub",
        "version": package["version"],
        "description": package["description"],
        "long_description": (
            "Changes and commands wait for your approval. To decide them, run "
            "`mcp-toolhub-admin console` in the workspace. That program is in this bundle's "
            "`server` folder, and in the tarball and the wheel."
        ),
        "author": {"name": "The MCP ToolHub project"},
        "keywords": package["keywords"],
        "server": {
            "type": "binary",
            "entry_point": server,
            "mcp_config": {
                "command": "${__dirname}/" + server,
                "args": ["serve", "--results", "text", "--profile", "agent"],
                "env": {"TOOLHUB_WORKSPACE_ROOT": "${user_config.workspace}"},
            },
        },
        "tools_generated": True,
        "user_config": {
            "workspace": {
                "type": "directory",
                "title": "Workspace",
                "description": "The one folder that the agent may work in",
                "required": True,
            }
        },
        "compatibility": {"platforms": [platform.system]},
    }
    text = json.dumps(manifest, indent=2) + "\n"
    return zipped({"manifest.json": Member(text.encode())} | under("server", programs))


def build(binaries: Path, output: Path) -> None:
    package = tomllib.loads((PROJECT / "Cargo.toml").read_text(encoding="utf-8"))["package"]
    programs = read_programs(binaries, package["version"])
    platform = platform_of([program.content for program in programs.values()])
    stem = f"{package['name']}-{package['version']}-{platform.label}"
    wheel_stem = f"{package['name'].replace('-', '_')}-{package['version']}"
    packages = {
        f"{stem}.tar.gz": tarball(under(stem, programs | manual())),
        f"{wheel_stem}-py3-none-{platform.wheel_tag}.whl": wheel(
            wheel_stem, package, platform, programs
        ),
        f"{stem}.mcpb": bundle(package, platform, programs),
    }
    output.mkdir(parents=True, exist_ok=True)
    for name, content in packages.items():
        (output / name).write_bytes(content)
        print(f"{hashlib.sha256(content).hexdigest()}  {output / name}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binaries", type=Path, help="the folder that holds both programs")
    parser.add_argument("output", type=Path, help="the folder to write the packages to")
    arguments = parser.parse_args()
    try:
        build(arguments.binaries, arguments.output)
    except (PackagingError, OSError) as error:
        sys.exit(f"{parser.prog}: {error}")


if __name__ == "__main__":
    main()
