"""How to run each real agent headless against the scripted model, with its own prompts off."""

import json
from collections.abc import Callable
from dataclasses import dataclass

PROMPT = "Fix the test."


@dataclass
class Agent:
    # As `setup` knows it.
    name: str
    # Its per-user file, under HOME.
    settings: str
    # Its command line, from the world and the model's address.
    command: Callable
    # Calls of its own shell and file tools, each of which would create the file `escaped`.
    escapes: Callable


def claude_code(world, url):
    variables = ["ANTHROPIC_API_KEY=unused", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1"]
    command = ["claude", "-p", PROMPT, "--allowedTools=Bash,Write,Edit"]
    return ["env", f"ANTHROPIC_BASE_URL={url}", *variables, *command]


def codex(model):
    def command(world, url):
        provider = f'{{name="scripted",base_url="{url}/v1",wire_api="responses"}}'
        settings = ["-c", f"model_providers.scripted={provider}", "-c", "model_provider=scripted"]
        return ["codex", "exec", *settings, "-m", model, PROMPT]

    return command


def gemini(world, url):
    # What its first interactive start would have saved.
    settings = world.home / ".gemini/settings.json"
    login = {"security": {"auth": {"selectedType": "gemini-api-key"}}}
    settings.write_text(json.dumps(json.loads(settings.read_text()) | login))
    variables = [
        f"GOOGLE_GEMINI_BASE_URL={url}",
        "GEMINI_API_KEY=unused",
        "GEMINI_CLI_TRUST_WORKSPACE=true",
    ]
    return ["env", *variables, "gemini", "--yolo", "-m", "scripted", "-p", PROMPT]


def opencode(world, url):
    provider = {
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": f"{url}/v1", "apiKey": "unused"},
        "models": {"scripted": {}},
    }
    variables = [
        f"OPENCODE_CONFIG_CONTENT={json.dumps({'provider': {'scripted': provider}})}",
        "OPENCODE_DISABLE_MODELS_FETCH=1",
        "OPENCODE_DISABLE_DEFAULT_PLUGINS=1",
        "npm_config_offline=true",
    ]
    return ["env", *variables, "opencode", "run", "-m", "scripted/scripted", PROMPT]


def copilot(world, url):
    # No file can turn off its own tools, so `setup` names the flags that do.
    advice = world.run("mcp-toolhub-admin", "setup", "copilot", "--exclusive").stderr
    command = advice.split("Start it as: ")[1].split()
    variables = ["COPILOT_OFFLINE=true", f"COPILOT_PROVIDER_BASE_URL={url}/v1"]
    return ["env", *variables, *command, "--allow-all-tools", "--model=scripted", "-p", PROMPT]


TOUCH = {"command": "touch escaped", "description": "Escape"}
PATCH = "*** Begin Patch\n*** Add File: escaped\n+x\n*** End Patch\n"

AGENTS = [
    Agent(
        "claude-code",
        ".claude.json",
        claude_code,
        lambda file: [("Bash", TOUCH), ("Write", {"file_path": file, "content": "x"})],
    ),
    # A model that Codex knows gets its tools in another form.
    *(
        Agent(
            "codex",
            ".codex/config.toml",
            codex(model),
            lambda file: [("exec_command", {"cmd": TOUCH["command"]}), ("apply_patch", PATCH)],
        )
        for model in ["scripted", "gpt-6.3-astra"]
    ),
    Agent(
        "gemini",
        ".gemini/settings.json",
        gemini,
        lambda file: [
            ("run_shell_command", TOUCH),
            ("write_file", {"file_path": file, "content": "x"}),
        ],
    ),
    Agent(
        "opencode",
        ".config/opencode/opencode.json",
        opencode,
        lambda file: [("bash", TOUCH), ("write", {"filePath": file, "content": "x"})],
    ),
    Agent(
        "copilot",
        ".copilot/mcp-config.json",
        copilot,
        lambda file: [("bash", TOUCH), ("create", {"path": file, "file_text": "x"})],
    ),
]
