"""A scratch world for each test. `.ci/clients` installs the clients and runs these offline."""

import json
import os
import re
import subprocess
import sys
import time
from pathlib import Path

import pytest

BINARIES = Path(os.environ["TOOLHUB_TEST_BIN_DIR"])
NODE_MODULES = Path(os.environ["TOOLHUB_TEST_NODE_MODULES"])

SOURCE = "def add(a, b):\n    return a - b\n"
TEST = """import unittest
from calc import add


class Add(unittest.TestCase):
    def test_adds(self):
        self.assertEqual(add(2, 3), 5)
"""


class World:
    """A repository with one failing test, and a HOME that holds nothing else."""

    server = str(BINARIES / "mcp-toolhub")
    node_modules = NODE_MODULES

    def __init__(self, root):
        self.root, self.home = root, root / "home"
        self.home.mkdir()
        path = [
            str(BINARIES),
            str(NODE_MODULES / ".bin"),
            str(Path(sys.executable).parent),
            os.environ["PATH"],
        ]
        self.env = {"HOME": str(self.home), "PATH": os.pathsep.join(path)}
        self.enter_new_project("calc")

    def enter_new_project(self, name):
        self.workspace = self.root / name
        self.workspace.mkdir()
        self.serve = ["serve", "--workspace", str(self.workspace)]
        (self.workspace / "calc.py").write_text(SOURCE)
        (self.workspace / "test_calc.py").write_text(TEST)
        self.run("git", "init", "-q")
        self.run("git", "add", "-A")
        self.run(
            "git",
            "-c",
            "user.name=test",
            "-c",
            "user.email=test@example.invalid",
            "commit",
            "-qm",
            "Add calc",
        )

    def run(self, *argv, stdin="", check=True):
        done = subprocess.run(
            argv,
            cwd=self.workspace,
            env=self.env,
            input=stdin,
            capture_output=True,
            text=True,
            timeout=300,
            check=False,
        )
        assert done.returncode == 0 or not check, done.stdout + done.stderr
        return done

    def admin(self, *args, stdin=""):
        return self.run("mcp-toolhub-admin", "--workspace", ".", *args, stdin=stdin).stdout

    def approve(self, request_id):
        return self.admin("approve", request_id, stdin="APPROVE\n")

    def console_shows(self, pattern):
        """Opens a bare console in another terminal, and waits for the pattern to be on it."""
        tmux = ["tmux", "-u", "-f", "/dev/null", "-S", self.root / f"{self.workspace.name}.tmux"]
        self.run(*tmux, "new-session", "-d", "-c", self.home, "mcp-toolhub-admin", "console")
        try:
            deadline = time.monotonic() + 60
            while not re.search(
                pattern, screen := self.run(*tmux, "capture-pane", "-p").stdout, re.DOTALL
            ):
                assert time.monotonic() < deadline, screen
                time.sleep(0.05)
        finally:
            self.run(*tmux, "kill-server")

    def audit(self):
        return json.loads(self.admin("audit", "--json"))


@pytest.fixture
def world(tmp_path):
    return World(tmp_path)
