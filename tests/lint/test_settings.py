from pathlib import Path

import pytest

from tests.cli.running import run

pytestmark = pytest.mark.usefixtures("project")
SETTINGS = '[tool.hlologic]\nrules = ["idle.dl"]\nselect = ["idle-copy"]\n'


def reported(*flags, path="copies.hlo"):
    output = run("check", path, "--format", "json", *flags).json
    assert output["errors"] == []
    return [finding["instruction"] for finding in output["findings"]]


def test_settings_apply_and_flags_override_them():
    Path("pyproject.toml").write_text(f'{SETTINGS}[tool.hlologic.parameters]\nidle-bytes = "1MiB"\n')
    assert reported() == ["large"]
    assert reported("--set", "idle_bytes=1") == ["large", "same"]
    assert reported("--ignore", "idle") == []
    assert reported("--no-config") == []
    assert run("query", "copies.hlo", "idle_copy(i, _, _)", "--count").out == "1\n"


def test_select_on_the_command_line_overrides_a_stored_ignore():
    Path("pyproject.toml").write_text(f'{SETTINGS}ignore = ["idle-copy"]\n')
    assert reported() == []
    assert reported("--select", "idle-copy") == ["large", "same"]


def test_paths_are_relative_to_the_nearest_file_with_settings(monkeypatch):
    Path("pyproject.toml").write_text(f'{SETTINGS}baseline = "accepted.json"\n')
    Path("inner").mkdir()
    Path("inner/pyproject.toml").write_text("[project]\nname = 'other'\n")
    monkeypatch.chdir("inner")
    assert run("check", "../copies.hlo", "--update-baseline").code == 0
    assert Path("../accepted.json").exists()
    assert reported(path="../copies.hlo") == []


def test_config_names_another_file():
    Path("ci.toml").write_text(SETTINGS)
    assert reported("--config", "ci.toml") == ["large", "same"]


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ('selct = ["a"]', "pyproject.toml:2: there is no setting `selct`\n  hint: did you mean `select`?"),
        ('select = "a"', "pyproject.toml:2: `select` must be a list"),
        ("select = []", "no check would run"),
        ("select = ?", "pyproject.toml:2: this is not valid TOML"),
        ('stage = "late"', "pyproject.toml:2: `late` is not a stage"),
        ('stage = "scheduled"\nignore = ["nothing"]', "pyproject.toml:3: there is no check `nothing`"),
        ("[tool.hlologic.parameters]\nlarge-constant-bytes = true", "pyproject.toml:3: the parameter"),
        ("parameters = {nothing = 1}", "pyproject.toml:2: there is no parameter `nothing`"),
    ],
)
def test_bad_settings(line, words):
    Path("pyproject.toml").write_text(f"[tool.hlologic]\n{line}\n")
    result = run("check", "clean.hlo")
    assert result.code == 2
    assert words in result.err
