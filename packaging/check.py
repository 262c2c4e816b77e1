#!/usr/bin/env python3
"""Does the main job with an installed package, in an empty HOME: a change and a command each ask,
are approved and happen, and `undo` takes the change back.

The folder holds both programs, or is an unpacked bundle, whose server is started as its manifest
tells a client to.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any


def expect(what: str, found: object, wanted: object) -> None:
    if found != wanted:
        sys.exit(f"{what}: expected {wanted!r}, found {found!r}")


def server_entry(folder: Path, workspace: Path) -> tuple[list[str], dict[str, str]]:
    """The server's command and its variables."""
    manifest = folder / "manifest.json"
    if not manifest.exists():
        return [str(folder / "mcp-toolhub"), "--workspace", str(workspace), "serve"], {}

    def filled(text: str) -> str:
        text = text.replace("${__dirname}", str(folder))
        return text.replace("${user_config.workspace}", str(workspace))

    entry = json.loads(manifest.read_text())["server"]["mcp_config"]
    command = [filled(word) for word in [entry["command"], *entry["args"]]]
    return command, {name: filled(value) for name, value in entry["env"].items()}


def check(folder: Path, home: Path) -> None:
    workspace = home / "my project"
    workspace.mkdir()
    environment = {"HOME": str(home), "PATH": os.defpath}
    command, variables = server_entry(folder, workspace)
    server = subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment | variables, cwd="/"
    )

    def request(method: str, params: dict[str, Any]) -> Any:
        assert server.stdin and server.stdout
        frame = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        server.stdin.write(json.dumps(frame).encode() + b"\n")
        server.stdin.flush()
        return json.loads(server.stdout.readline())["result"]

    def call(tool: str, arguments: dict[str, str]) -> Any:
        result = request("tools/call", {"name": tool, "arguments": arguments})
        blocks = [block["text"] for block in result["content"]]
        return json.loads(blocks[0]) | {"all text": "".join(blocks)}

    def admin(*words: str) -> None:
        program = Path(command[0]).resolve().with_name("mcp-toolhub-admin")
        subprocess.run(
            [program, *words],
            input=b"APPROVE\n",
            stdout=subprocess.DEVNULL,
            cwd=workspace,
            env=environment,
            check=True,
        )

    def call_approved(tool: str, arguments: dict[str, str]) -> Any:
        asked = call(tool, arguments)
        expect(f"{tool} at first", asked["outcome"], "APPROVAL_REQUIRED")
        admin("approve", asked["request_id"])
        done = call("toolhub_resume", {"request_id": asked["request_id"]})
        expect(f"{tool} once approved", done["outcome"], "SUCCEEDED")
        return done

    with server:
        client = {"name": "check", "version": "1"}
        request(
            "initialize",
            {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client},
        )
        call_approved("filesystem_write_file", {"path": "hello.txt", "content": "Hello\n"})
        printed = call_approved("execute_command", {"command": "cat hello.txt"})["all text"]
        expect(f"The file's text is in {printed}", "Hello" in printed, True)
        admin("undo")
        expect("The workspace after undo", list(workspace.iterdir()), [])
        admin("audit", "verify")
    expect("The server's exit code", server.returncode, 0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder.resolve()
    with tempfile.TemporaryDirectory() as home:
        check(folder, Path(home))
    print(f"ok: {folder}")


if __name__ == "__main__":
    main()
