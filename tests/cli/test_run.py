import gzip

import pytest

from tests.cli.running import run

PATHS = """
.decl edge(a: number, b: symbol)
.input edge
.decl path(a: number, b: symbol)
path(a, b) :- edge(a, b).
path(a, c) :- path(a, b), edge(to_number(b), c).
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in").mkdir()
    (tmp_path / "in/edge.facts").write_text("2\t3\r\n1\t2\r\n", encoding="utf-16")
    return tmp_path


def test_facts_in_and_sorted_rows_out(folder):
    (folder / "p.dl").write_text(PATHS + ".output path\n.printsize path")
    assert run("run", "p.dl", "-Fin", "-D", "out", "-j4", "-c") == (0, "path\t3\n", "")
    assert (folder / "out/path.csv").read_text() == "1\t2\n1\t3\n2\t3\n"


def test_output_parameters(folder):
    outputs = '.output edge(filename="e.txt", delimiter=";", headers=true) .output edge(rfc4180=true, compress=true)'
    assert run("run", "-", stdin=f'{PATHS}{outputs} .pragma "fact-dir" "in"').code == 0
    assert (folder / "e.txt").read_text() == "a;b\n1;2\n2;3\n"
    assert gzip.decompress((folder / "edge.csv.gz").read_bytes()) == b'1,"2"\n2,"3"\n'


def test_standard_streams_and_macros(folder):
    (folder / "p.dl").write_text(".decl a(n: number) .input a(IO=stdin) a(N). .output a")
    result = run("run", "p.dl", "-D-", "-M", "N=7", stdin="1\n")
    assert result.out == "---------------\na\nn\n===============\n1\n7\n===============\n"


def test_explain_and_profile(folder):
    (folder / "p.dl").write_text(PATHS + ".printsize path")
    assert "edge" in run("run", "p.dl", "-Fin", "--explain").err
    assert "p.dl:6: path(a, c)" in run("run", "p.dl", "-Fin", "--profile").err


@pytest.mark.parametrize(
    ("text", "flags", "cause"),
    [
        (PATHS + ".output path", [], "p.dl:3:8: there is no fact file edge.facts"),
        (
            PATHS.replace("edge\n", 'edge(delimiter=",") .output path\n'),
            ["-Fin"],
            "edge.facts:1: `edge` needs 2 values",
        ),
        (".decl n(x: number) n(0).\nn(x + 1) :- n(x). .output n", ["--max-rows", "500"], "p.dl:2:1"),
        (".decl n(x: number) n(0).\nn(1 / x) :- n(x). .output n", [], "division by zero"),
    ],
)
def test_an_error_leaves_every_output_as_it_was(folder, text, flags, cause):
    (folder / "p.dl").write_text(".decl first(x: number) first(1). .output first " + text)
    (folder / "first.csv").write_text("old")
    result = run("run", "p.dl", *flags)
    assert (result.code, result.out) == (2, "")
    assert cause in result.err
    assert [path.read_text() for path in folder.glob("*.csv")] == ["old"]


def test_ord_follows_the_facts_and_an_unused_input_is_not_read(folder):
    rules = ".decl spare(x: number) .input spare .decl o(b: symbol, n: number) .output o "
    assert run("run", "-", "-Fin", stdin=PATHS + rules + "o(b, ord(b)) :- edge(_, b).").code == 0
    assert (folder / "o.csv").read_text() == "2\t1\n3\t0\n"


def test_warnings_can_be_silenced(folder):
    assert "no `.output`" in run("run", "-", stdin=".decl a()").err
    assert run("run", "-", "-w", stdin=".decl a()") == (0, "", "")


def test_an_output_folder_that_is_a_file(folder):
    result = run("run", "-", "-D", "in/edge.facts", stdin=".decl a() .output a")
    assert result.code == 2
    assert "cannot make the folder" in result.err


def test_names_and_flags_as_souffle_takes_them(folder):
    rules = """.decl a(x: number, y: number) .input a(name="edge") .printsize a(name="size")
        .output a(name="b", headers=true, attributeNames="p q")"""
    assert run("run", "-", "-Fin", "--wno=all", "--no-preprocessor", "-v", stdin=rules) == (
        0,
        "size\t2\n",
        "",
    )
    assert (folder / "b.csv").read_text() == "p q\n1\t2\n2\t3\n"
    printed = run("run", "-", "-D-", stdin=".decl a(x: number) .output a(IO=file, headers=false)").out
    assert printed.splitlines()[1:3] == ["a", "x"]


@pytest.mark.parametrize("parameters", ['filename=""', r'delimiter="\"", rfc4180=true'])
def test_parameters_that_cannot_work(folder, parameters):
    result = run("run", "-", stdin=f".decl a(x: symbol) .output a({parameters})")
    assert (result.code, "<stdin>:1:" in result.err, "cannot" in result.err) == (2, True, True)
