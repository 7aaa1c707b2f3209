import pytest

from tests.cli.samples import unrolled


@pytest.fixture
def dump(project):
    """A folder of modules, of which number n has n findings."""
    (project / "dump").mkdir()
    for n in range(6):
        (project / "dump" / f"m{n}.hlo").write_text(unrolled(n))
    return project / "dump"
