//! The agent gives a Python library's function a new argument.

use crate::day::{Day, Preset};
use crate::mocks::in_private_network;

const PYPROJECT: &str = r#"[build-system]
requires = ["setuptools"]
build-backend = "setuptools.build_meta"

[project]
name = "phrases"
version = "1.0"
optional-dependencies.tests = ["pytest"]
"#;

const LIBRARY: &str = r#"def join(words):
    return f"{', '.join(words[:-1])} and {words[-1]}"
"#;

const TESTS: &str = r#"from phrases import join


def test_and():
    assert join(["a", "b", "c"]) == "a, b and c"
"#;

const FILES: [(&str, &str); 5] = [
    (".gitignore", ".venv\n__pycache__\n*.egg-info\n"),
    ("pyproject.toml", PYPROJECT),
    ("README.md", "# Phrases\n\n```python\njoin(['a', 'b'])\n```\n"),
    ("src/phrases/__init__.py", LIBRARY),
    ("tests/test_lists.py", TESTS),
];

const COMMIT: &str = r#"git add -A && git commit -m "$(cat <<'END'
Add a conjunction argument

It lets callers write "a, b or c".
END
)""#;

fn replay(preset: Preset) {
    let mut day = Day::begin("Python", preset, &FILES);
    day.runs("python3 -m venv .venv", "");
    day.runs(
        r#"source .venv/bin/activate && pip install -e ".[tests]" ruff 2>&1 | tail -5"#,
        "Successfully installed",
    );
    day.runs(".venv/bin/python -m pytest -q 2>&1 | tail -15", "1 passed");
    day.edits(
        "src/phrases/__init__.py",
        "words):\n    return f\"{', '.join(words[:-1])} and ",
        "words, conjunction = 'and'):\n    return f\"{', '.join(words[:-1])} {conjunction} ",
    );
    day.edits(
        "tests/test_lists.py",
        "def test_and",
        "def test_or():\n    assert join(['a', 'b'], 'or') == 'a or b'\n\ndef test_and",
    );
    day.runs(".venv/bin/pytest tests/test_lists.py -q", "2 passed");
    day.changes(".venv/bin/ruff format . && .venv/bin/ruff check .", "3 files reformatted");
    day.runs("git diff README.md", r#"+join(["a", "b"])"#);
    day.changes("git checkout -- README.md", "");
    day.changes(COMMIT, "3 files changed");
    day.end("Add a conjunction argument");
}

#[test]
fn under_auto() {
    in_private_network(|| replay(Preset::Auto));
}

#[test]
fn under_review() {
    in_private_network(|| replay(Preset::Review));
}
