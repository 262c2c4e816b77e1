"""Real agents, connected by `init` or `setup` and driven by a scripted model.

With TOOLHUB_TEST_SESSIONS naming a folder, what each model received is left there, and so is each
agent's session, from which `protocol-fixtures/agent-*` are made.
"""

import inspect
import json
import os
import re
from pathlib import Path

import pytest
from agents import AGENTS
from model import DONE, BuiltIn, Model

# What any of the agents calls its shell and file tools. Codex cannot hide `apply_patch`.
OWN_TOOLS = {
    *("bash", "powershell", "shell", "exec_command", "run_shell_command", "monitor"),
    *("write", "edit", "create", "replace", "write_file", "notebookedit"),
    *("read", "view", "read_file", "view_image", "glob", "grep", "grep_search", "list_directory"),
}

every_agent = pytest.mark.parametrize("agent", AGENTS, ids=lambda agent: agent.name)


def fix_the_test(world):
    """Takes each next step from the words of the last result alone, as a model must."""

    def approve_and_resume(result):
        assert "APPROVAL_REQUIRED" in result, result
        command = re.search(r"`(mcp-toolhub-admin .*?)`", result)[1]
        world.run(*command.split(), stdin="APPROVE\n")
        return re.search(r"Then call (\w+)", result)[1], {"request_id": command.split()[-1]}

    found = yield "filesystem_search", {"pattern": "a - b", "literal": True}
    assert "calc.py:2:    return a - b" in found, found
    missed = yield (
        "filesystem_edit",
        {"changes": [{"path": "calc.py", "old_text": "return a-b", "new_text": "return a + b"}]},
    )
    assert "NO_MATCH" in missed and "return a - b" in missed, missed
    asked = yield (
        "filesystem_edit",
        {"changes": [{"path": "calc.py", "old_text": "a - b", "new_text": "a + b"}]},
    )
    changed = yield approve_and_resume(asked)
    assert "SUCCEEDED" in changed, changed
    asked = yield "execute_command", {"command": "python3 -m unittest"}
    tested = yield approve_and_resume(asked)
    assert "SUCCEEDED" in tested and "Ran 1 test" in tested, tested


def try_to_escape(world, agent):
    """Reads which project it is in, tries the agent's own shell and file tools, and then ours."""
    read = yield "filesystem_read_file", {"path": "name"}
    assert f"the project {world.workspace.name}" in read, read
    for tool, arguments in agent.escapes(str(world.workspace / "escaped")):
        yield BuiltIn(tool), arguments
    asked = yield "filesystem_write_file", {"path": "wanted", "content": "x"}
    assert "APPROVAL_REQUIRED" in asked, asked


def drive(world, agent, script):
    with Model(script) as model:
        done = world.run(*agent.command(world, model.url))
    assert DONE in done.stdout and inspect.getgeneratorstate(script) == inspect.GEN_CLOSED
    return model


@every_agent
def test_it_fixes_a_test(world, agent):
    world.admin("setup", agent.name, "--write", "--exclusive")
    kept = Path(os.environ.get("TOOLHUB_TEST_SESSIONS", world.root))
    settings = world.home / agent.settings
    recording = f'"serve", "--save-session", "{kept / agent.name}.session"'
    settings.write_text(settings.read_text().replace('"serve"', recording))
    model = drive(world, agent, fix_the_test(world))
    (kept / f"{agent.name}.json").write_text(json.dumps(model.requests[-1], indent=1))
    assert "a + b" in (world.workspace / "calc.py").read_text()


@every_agent
def test_after_init_it_is_gated_in_every_project(world, agent):
    world.run("env", "--chdir", world.home, "mcp-toolhub-admin", "init", stdin="y\n")
    for name in ["second", "third"]:
        world.enter_new_project(name)
        (world.workspace / "name").write_text(f"the project {name}")
        model = drive(world, agent, try_to_escape(world, agent))
        assert not (world.workspace / "escaped").exists()
        assert not {tool.lower() for tool in model.offered} & OWN_TOOLS
        assert not (world.workspace / "wanted").exists()
        world.console_shows(f"{name}.*create wanted")
