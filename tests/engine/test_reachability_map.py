import pytest

from hlologic import ReachabilityMap


@pytest.fixture
def diamond():
    reach = ReachabilityMap("abcde")
    reach.set_reachable("a", "a")
    for inputs, node in [("a", "b"), ("a", "c"), ("bc", "d"), ("c", "e")]:
        assert reach.set_reachability_to_union(inputs, node)
    return reach


def reached(reach, start):
    return "".join(node for node in "abcde" if reach.is_reachable(start, node))


def test_unions_give_the_closure(diamond):
    assert [reached(diamond, node) for node in "abcde"] == ["abcde", "bd", "cde", "d", "e"]
    assert diamond.is_connected("e", "a")
    assert not diamond.is_connected("b", "e")


def test_the_same_union_again_is_no_change(diamond):
    assert not diamond.set_reachability_to_union("a", "b")
    assert not diamond.set_reachability_to_union("bc", "d")


def test_a_union_replaces_what_was_there(diamond):
    assert diamond.set_reachability_to_union("b", "d")
    assert reached(diamond, "c") == "ce"


def test_setting_a_pair_sets_no_other(diamond):
    diamond.set_reachable("b", "c")
    assert reached(diamond, "b") == "bcd"


def test_an_unknown_node_is_refused(diamond):
    with pytest.raises(KeyError):
        diamond.is_reachable("a", "z")
