import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import hlologic
from hlologic.cli import command_names
from tests.cli.running import COMMAND, run, spawn
from tests.cli.samples import DEMO, ROOT, unrolled

pytestmark = pytest.mark.usefixtures("project")


def test_version():
    assert spawn("--version") == (0, f"hlologic {hlologic.__version__}\n", "")


@pytest.mark.parametrize("command", command_names())
def test_every_command_has_help(command):
    result = run(command, "--help")
    assert result.code == 0
    assert result.out.startswith(f"usage: hlologic {command}")


def test_help_lists_the_commands():
    assert {"check", "query", "facts", "rules", "schema", "test"} <= set(run("--help").out.split())


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ((), "usage"),
        (("chekc",), "did you mean `check`"),
        (("clean.hlo",), "hlologic check clean.hlo"),
        (("check",), "PATH"),
        (("check", "clean.hlo", "--jobs", "0"), "from 1"),
        (("check", "clean.hlo", "--max-memory", "lots"), "positive number"),
        (("check", "clean.hlo", "--set", "x"), "NAME=VALUE"),
        (("check", "clean.hlo", "--config", "absent.toml"), "absent.toml"),
        (("check", "clean.hlo", "-o", "absent/out.txt"), "absent/out.txt"),
        (("facts", "clean.hlo", "-D", "clean.hlo"), "clean.hlo"),
    ],
)
def test_mistakes_exit_with_2(arguments, words):
    result = run(*arguments)
    assert result.code == 2
    assert words in result.err


@pytest.mark.parametrize(
    "arguments",
    [
        ("check", "clean.hlo", "-o", "./clean.hlo"),
        ("query", "clean.hlo", "root(c, i)", "--rules", "idle.dl", "-o", "idle.dl"),
        ("check", "--update-baseline", "--baseline", "clean.hlo", "copies.hlo"),
        ("facts", "clean.hlo", "-D", "."),
        ("check", ".", "-o", "clean.hlo"),
        ("report", ".", "-o", "clean.hlo"),
        ("report", "clean.hlo", "--rules", "idle.dl", "-o", "idle.dl"),
        ("check", "clean.hlo", "--baseline", "new.json", "--update-baseline", "-o", "new.json"),
    ],
)
def test_a_slip_does_not_destroy_the_users_files(project, arguments):
    shutil.copy("idle.dl", "schema.dl")
    before = {path: path.read_text() for path in project.iterdir()}
    assert run(*arguments).code == 2
    assert {path: path.read_text() for path in project.iterdir()} == before


def test_the_manual_links_every_command():
    manual = (ROOT / "docs" / "cli.md").read_text()
    assert [name for name in command_names() if f"[`{name} " not in manual] == []


def test_flags_may_stand_between_paths_and_a_path_may_start_with_a_dash():
    shutil.copy("clean.hlo", "-odd.hlo")
    assert run("check", "clean.hlo", "--jobs", "1", "copies.hlo").code == 0
    assert run("check", "--", "-odd.hlo").code == 0


def test_a_check_imports_nothing_heavy():
    code = "import sys; from hlologic.cli import main; main(['check', 'clean.hlo']); print(*sys.modules)"
    subprocess.run(
        [sys.executable, "-c", code], check=True, capture_output=True
    )  # This fills the rule cache.
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    heavy = {
        "lark",
        "numpy",
        "jax",
        "pyDatalog",
        "tqdm",
        "multiprocessing",
        "concurrent.futures",
        "hlologic.cli.query",
    }
    assert loaded & heavy == set()


def test_a_closed_pipe_is_a_named_error():
    Path("long.hlo").write_text(unrolled(3000))
    arguments = [*COMMAND, "query", "long.hlo", "reachable(a, b)"]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        assert process.stdout.readline().split() == ["a", "b"]
        process.stdout.close()
        assert process.stderr.read() == "error: the output was closed before all of it was written\n"
    assert process.returncode == 2


def test_a_closed_pipe_is_quiet_on_a_terminal():
    reader, writer = os.pipe()
    os.close(reader)
    screen, terminal = os.openpty()
    with open(screen, "rb", 0) as shown, open(terminal, "wb", 0) as errors, open(writer, "wb") as out:
        assert spawn("check", DEMO, stdout=out, stderr=errors).code == 2
        errors.write(b"prompt")
        assert shown.read(1000) == b"prompt"


@pytest.mark.parametrize(
    ("closing", "code", "err"),
    [(">&-", 2, "error: cannot write the output: Bad file descriptor\n"), ("2>&-", 0, ""), ("<&-", 0, "")],
)
def test_a_stream_that_the_shell_has_closed(closing, code, err):
    arguments = ["sh", "-c", f'exec "$@" {closing}', "sh", *COMMAND, "check", "clean.hlo", "copies.hlo"]
    done = subprocess.run(arguments, capture_output=True, text=True, check=False)
    assert (done.returncode, done.stderr) == (code, err)


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_a_full_disk_is_a_named_error():
    with open("/dev/full", "w") as full:
        result = spawn("check", DEMO, stdout=full)
    assert (result.code, result.err) == (2, "error: cannot write the output: No space left on device\n")


@pytest.mark.parametrize("format_", ["csv", "json", "parquet"])
def test_a_write_that_fails_midway_leaves_the_old_file(project, format_):
    if format_ == "parquet":
        pytest.importorskip("pyarrow")
    Path("out").write_text("old")
    before = set(project.iterdir())
    query = ["query", "clean.hlo", "n = range(0, 9000)", "--format", format_, "-o", "out"]
    # Under the limit Python would leave truncated bytecode behind, for other tests to trip on.
    limited = ["sh", "-c", 'ulimit -f 4; PYTHONDONTWRITEBYTECODE=1 exec "$@"', "sh", *COMMAND, *query]
    done = subprocess.run(limited, capture_output=True, text=True, check=False)
    assert (done.returncode, done.stderr) == (2, "error: out: cannot write: File too large\n")
    assert (Path("out").read_text(), set(project.iterdir())) == ("old", before)


def test_a_cancelled_job_leaves_no_draft(project):
    before = set(project.iterdir())
    with subprocess.Popen([*COMMAND, "check", "-", "-o", "out"], stdin=subprocess.PIPE) as process:
        process.stdin.write(
            b" " * (1 << 20)
        )  # This returns once the command is reading, with its draft open.
        assert len(set(project.iterdir()) - before) == 1
        process.terminate()
        assert process.wait() == -signal.SIGTERM
    assert set(project.iterdir()) == before


def test_piped_output_is_utf8_in_any_locale():
    Path("clean.hlo").write_text(Path("copies.hlo").read_text().replace("model", "mod\xe8le"), "utf-8")
    locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    query = ["query", "clean.hlo", "source(_, f, 7)", "--format", "csv"]
    assert spawn(*query, env={**os.environ, **locale}, encoding="utf-8").out == "f\nmod\xe8le.py\n"


def test_a_terminal_that_is_not_utf8():
    Path("café.hlo").write_text(DEMO.read_text())
    result = spawn("check", "café.hlo", env={**os.environ, "PYTHONIOENCODING": "ascii"})
    assert (result.code, result.err) == (1, "")


@pytest.mark.skipif(not shutil.which("bash"), reason="needs bash")
def test_bash_completes_commands_and_flags():
    Path("complete.sh").write_text(run("completion", "bash").out)

    def offered(*words):
        script = f"""source complete.sh; COMP_WORDS=(hlologic {" ".join(words)}); COMP_CWORD={len(words)}
            $(complete -p hlologic | sed 's/.*-F \\([^ ]*\\).*/\\1/'); echo "${{COMPREPLY[@]}}" """
        return subprocess.check_output(["bash", "-c", script], text=True).split()

    assert offered("che") == ["check"]
    assert offered("check", "--basel") == ["--baseline"]
    assert offered("check", "cle") == ["clean.hlo"]


def test_rules_lists_and_explains():
    assert "A copy that changes nothing." in run("rules", "--rules", "idle.dl").out
    explained = run("rules", "idle-copy", "--rules", "idle.dl", "--set", "idle-bytes=2KiB").out
    assert "Fix: drop it.\n\nParameter: idle-bytes = 2048\n" in explained
    assert "idle.dl:11" in explained
    [check] = run("rules", "layout-change", "--format", "json").json["checks"]
    assert (check["severity"], check["stage"]) == ("error", "optimized")


def test_schema_lists_and_explains():
    assert "operand(i: Instruction, k: number, o: Instruction)\n" in run("schema").out
    relations = run("schema", "opcode", "reachabl?", "--format", "json").json["relations"]
    assert [(relation["name"], relation["base"]) for relation in relations] == [
        ("opcode", True),
        ("reachable", False),
    ]
    assert "did you mean `opcode`" in run("schema", "opcod").err
