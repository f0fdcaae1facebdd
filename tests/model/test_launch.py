from random import Random

import pytest

from tiletune.sdk import Divisor, Tensor, TensorMap


def test_a_divisor_is_exact_below_two_to_the_31():
    random, top = Random(0), 2**31 - 1
    near_powers = [2**power + step for power in range(1, 31) for step in (-1, 0, 1)]
    for value in (*range(1, 100), *near_powers, top, *(random.randint(1, top) for _ in range(200))):
        divisor, last = Divisor.of(value), top // value * value
        # The error grows with the dividend, and shows first just below a multiple.
        for dividend in 0, value - 1, value, last - 1, last, top, random.randint(0, top):
            assert dividend * divisor.multiplier >> divisor.shift == dividend // divisor.value == dividend // value


@pytest.mark.parametrize(
    ("rows", "stride", "taken"),
    [(2, 8, True), (2, 12, False), (2, 0, False), (2, -8, False), (2, 2**39, False), (1, 0, True)],
)
def test_the_strides_that_the_copy_engine_takes(rows, stride, taken):
    assert TensorMap.takes(Tensor("fp16", (rows, 8), (stride, 1))) is taken
