"""The pytest plugin. Every run of pytest imports it, so it imports the rest of hlologic only when a test asks."""

from __future__ import annotations

from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from hlologic.testing._assertions import Assertions


@pytest.fixture
def hlo(pytestconfig: pytest.Config, tmp_path_factory: pytest.TempPathFactory) -> Assertions:
    """`assert_no_findings` and `assert_rows` for HLO, under the settings in `[tool.hlologic]`."""
    from hlologic.lint.settings import find_settings
    from hlologic.testing._assertions import Assertions

    return Assertions(find_settings(str(pytestconfig.rootpath)), lambda: tmp_path_factory.mktemp("hlologic"))
