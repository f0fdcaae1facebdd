import pytest

from tests.model.toy import ToyConfig, ToyProblem
from tiletune.errors import InputError
from tiletune.model.codec import digest, from_json, to_json
from tiletune.model.values import Values


def test_values_are_equal_by_content_in_any_order():
    first, second = Values(a=1, b="x"), ToyConfig(b="x", a=1)
    assert first == second == {"a": 1, "b": "x"}
    assert (hash(first), digest(first)) == (hash(second), digest(second))
    assert first.replace(a=2) == {"a": 2, "b": "x"}
    assert first["a"] == 1


def test_text_and_json_round_trip():
    config = ToyConfig.parse("pad=off, tile = 32,mode=RING,")
    assert str(config) == "mode=ring,tile=32,pad=false"
    assert ToyConfig.parse(str(config)) == config == from_json(to_json(config), Values)


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ("", {}),
        ("rows=5", {"rows": 5, "columns": 5}),
        ("rows=4,size=3", {"rows": 4, "columns": 3}),
        ("columns=1e3", {"columns": 1000}),
        ("rows=9007199254740993,columns=1", {"rows": 2**53 + 1, "columns": 1}),
        ("dtype=HALF,gain=2", {"gain": 2.0}),
        ({"columns": 2.0, "dtype": "fp32"}, {"columns": 2, "dtype": "fp32"}),
    ],
)
def test_problems_are_completed_and_typed(given, expected):
    problem = ToyProblem.parse(given)
    assert problem == {"rows": 8, "columns": 8, "dtype": "fp16", "gain": 1.0} | expected
    assert list(map(type, problem.values())) == [int, int, str, float]


@pytest.mark.parametrize(
    ("given", "reason"),
    [
        ("row=1", "Did you mean rows"),
        ("rows", "Expected KEY=VALUE"),
        ("rows=", "Expected KEY=VALUE"),
        ("rows=1,rows=2", "given twice"),
        ("rows=1.5", "whole number"),
        ({"rows": True}, "whole number"),
        ("rows=" + "9" * 5000, "whole number"),
        ("columns=0", "from 1 to 2147483647, not 0"),
        ("columns=2147483648", "from 1 to 2147483647"),
        ("gain=nan", "must be a number"),
        ("dtype=fp8", "Choose from: fp16, fp32"),
        ("size=13", "Thirteen"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_problem_is_refused_with_its_cause(given, reason):
    with pytest.raises(InputError, match=reason):
        ToyProblem.parse(given)


@pytest.mark.parametrize(("words", "value"), [("true On 1", True), ("FALSE off 0", False)])
def test_booleans(words, value):
    assert all(ToyConfig.parse(f"pad={word}").pad is value for word in words.split())


@pytest.mark.parametrize(("given", "reason"), [("pad=2", "true or false"), ("tiles=1", "Did you mean tile")])
def test_a_bad_lever_is_refused(given, reason):
    with pytest.raises(InputError, match=reason):
        ToyConfig.parse(given)


def test_a_signature_has_no_sizes():
    signature = ToyProblem.parse("rows=3").signature()
    assert signature == {"dtype": "fp16"}
    assert not hasattr(signature, "rows")
