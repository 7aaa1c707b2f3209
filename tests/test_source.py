import os
import stat

import pytest

from hlologic.errors import HlologicError, RuleError
from hlologic.source import decode, decode_exactly, open_atomically, write_atomically

TEXT = 'edge("caf\xe9", 1).\nedge("b", 2).\n'
ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "latin-1"]


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_every_encoding_gives_the_same_text_and_can_give_its_bytes_back(encoding, line_end):
    data = TEXT.replace("\n", line_end).encode(encoding)
    assert decode(data, "f") == TEXT
    text, found = decode_exactly(data, "f")
    assert text.encode(found) == data


def test_non_breaking_spaces_are_spaces_unless_they_may_be_data():
    assert decode("a\xa0b".encode(), "f") == "a b"
    assert decode("a\xa0b".encode(), "f", spaces=False) == "a\xa0b"


@pytest.mark.parametrize(
    ("data", "line", "cause"),
    [
        (b"\x89PNG\x01\x02", 1, "binary"),
        (b"one\ntwo\0", 2, "NUL"),
        ("a\nb".encode("utf-16")[:-1], 2, "cut short"),
    ],
)
def test_what_is_not_text_is_refused(data, line, cause):
    with pytest.raises(RuleError, match=cause) as caught:
        decode(data, "f", RuleError)
    assert (caught.value.file, caught.value.line) == ("f", line)


def test_writing_keeps_links_and_permissions(tmp_path):
    target, link = tmp_path / "target", tmp_path / "link"
    target.write_text("old")
    target.chmod(0o640)
    link.symlink_to(target)
    write_atomically(link, "new\r\n")
    assert link.is_symlink()
    assert target.read_bytes() == b"new\r\n"
    assert stat.S_IMODE(target.stat().st_mode) == 0o640


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    target = tmp_path / "target"
    target.write_text("old")
    with pytest.raises(HlologicError, match="No space left"), open_atomically(target) as stream:
        stream.write(b"half")
        raise OSError(28, "No space left on device")
    assert target.read_text() == "old"
    assert os.listdir(tmp_path) == ["target"]


def test_a_missing_folder_is_a_named_error(tmp_path):
    with pytest.raises(HlologicError, match="cannot write") as caught:
        write_atomically(tmp_path / "absent" / "file", b"")
    assert caught.value.file == str(tmp_path / "absent" / "file")
