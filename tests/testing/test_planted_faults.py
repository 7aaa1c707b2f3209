from functools import partial

import pytest

import hlologic
from hlologic.testing import Disagreement, assert_agrees
from tests.testing.planted import FAULTS


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("fault", FAULTS)
def test_each_fault_is_found_and_shrunk(fault, seed):
    twin = FAULTS[fault]
    with pytest.raises(Disagreement) as caught:
        assert_agrees(twin.__name__, partial(twin, fault=fault), seed=seed)
    found = caught.value
    assert found.missing or found.extra
    assert len(hlologic.loads(*found.texts)["instruction"]) <= 12
    # The fault is the cause: without it, the twin agrees on that very module.
    if found.missing:
        assert assert_agrees(twin.__name__, twin, found.texts).rows
    else:
        assert not set(found.extra) & {tuple(map(str, row)) for row in twin(*found.texts)}


@pytest.mark.parametrize("twin", dict.fromkeys(FAULTS.values()), ids=lambda twin: twin.__name__)
def test_the_sound_twins_agree(twin):
    agreement = assert_agrees(twin.__name__, twin, examples=25, seed=1)
    assert (agreement.compared, agreement.skipped) == (25, 0)
