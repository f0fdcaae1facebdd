"""The problems on which an operator is checked."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

from tiletune.errors import InputError
from tiletune.model.operator import AnyOperator
from tiletune.model.values import Problem, Scalar

# A prime, so that no tile or vector divides it.
_ODD = 37


def usual_problems(operator: AnyOperator) -> list[Problem]:
    """The quick suite, smallest first."""
    problems = operator.suites().get("quick") or [operator.problem_type.parse()]
    return sorted(problems, key=lambda problem: operator.work(problem).bytes)


def edge_problems(operator: AnyOperator) -> list[Problem]:
    """The smallest usual problem, then sizes of one, odd sizes, one past the usual, and each value of each choice."""
    base, keys = usual_problems(operator)[0], operator.problem_type.fields
    sizes = [name for name, key in keys.items() if type(key.default) is int and not key.values]
    past: dict[str, Scalar] = {name: int(base[name]) + 1 for name in sizes}
    changes: list[Mapping[str, Scalar]] = [{}, past, {name: int(keys[name].minimum) for name in sizes}]
    changes += [{name: size} for name in sizes for size in (1, _ODD)]
    changes += [past | {name: value} for name, key in keys.items() for value in key.values]
    return list(dict.fromkeys(_sensible(operator, base, changes)))


def off_list_problems(operator: AnyOperator) -> list[Problem]:
    """Problems whose numeric choices lie between the values on offer."""
    base, keys = usual_problems(operator)[0], operator.problem_type.fields
    changes = [{name: int(base[name]) * 3 // 4} for name, key in keys.items() if type(key.default) is int]
    return list(_sensible(operator, base, changes))


def _sensible(operator: AnyOperator, base: Problem, changes: Sequence[Mapping[str, Scalar]]) -> Iterator[Problem]:
    for change in changes:
        with suppress(InputError):
            yield operator.problem_type.parse({**base, **change})
