import pytest

from tests.tuning.made_up import GEMM, square
from tiletune.errors import InputError
from tiletune.model.conditions import applies, check_condition, parse_rule, rule_text
from tiletune.model.registry import Rule


@pytest.mark.parametrize(
    ("condition", "holds"),
    [
        ("m*n >= 4096*4096", True),
        ("M\N{MIDDLE DOT}N > 4096\N{SUPERSCRIPT TWO}", False),
        ("m * n >= 2^24 and dtype == fp16", True),
        ("dtype != 'fp16' or not k % 64 == 0", False),
        ("1024 < m <= 4096", True),
        ("(m + n) // 2 - k > -1", True),
        ("seqlen_q > 1", False),
        ("m / 0 > 1", False),
        ("m^m^m > 1", False),
        ("", True),
    ],
)
def test_conditions(condition, holds):
    assert applies(Rule(when=condition, group="g"), square(4096)) is holds


@pytest.mark.parametrize(
    "text", ["m", "m = 1", "m >", "len(m) > 1", "m.real > 1", "m in [1]", "'a' * m > 1", "(" * 300, "m > 1" * 99]
)
def test_anything_else_is_refused(text):
    with pytest.raises(InputError, match="condition"):
        check_condition(text, [GEMM.problem_type])


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("mm > 1", "Did you mean m"),
        ("dtype == fp17", "fp17"),
        ("dtype > 4", "dtype is text"),
        ("m == fp16", "fp16 is text"),
        ("dtype == 'half'", "half"),
    ],
)
def test_a_condition_that_could_never_hold_is_refused(text, reason):
    with pytest.raises(InputError, match=reason):
        check_condition(text, [GEMM.problem_type])


@pytest.mark.parametrize("text", ["big ones if m > 1", "latency"])
def test_rules_round_trip_through_text(text):
    assert rule_text(parse_rule(text)) == text
