"""The kernel editor's form: which levers to show, with what values, and what is wrong with them."""

import itertools
import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from tiletune.model import rules
from tiletune.model.hardware import Arch
from tiletune.model.operator import AnyOperator, Violation
from tiletune.model.space import Grid, Space
from tiletune.model.values import Config, Lever, Problem, Scalar, Values

# The values chosen for each lever. One that is left out is automatic: it takes the operator's default.
Axes = Mapping[str, tuple[Scalar, ...]]

_LOOK_FOR_VALID = 100
_COUNT_EXACTLY = 5000


@dataclass(frozen=True)
class LeverRow:
    lever: Lever[Any]
    offered: Sequence[Scalar]
    chosen: tuple[Scalar, ...]
    automatic: Scalar
    fault: str


@dataclass(frozen=True)
class Form:
    """`config` stands for all the combinations: a valid one if any was found. `fix` is the nearest valid one."""

    config: Config
    rows: Sequence[LeverRow]
    faults: Sequence[Violation]
    fix: Values
    shared_bytes: int | None
    block_threads: int | None


def single(config: Mapping[str, Scalar]) -> dict[str, tuple[Scalar, ...]]:
    return {name: (value,) for name, value in config.items()}


def form(operator: AnyOperator, arch: Arch, problem: Problem, axes: Axes) -> Form:
    config = _representative(operator, arch, problem, Grid(dict(axes)))
    faults = rules.violations(operator, arch, problem, config)
    nearest = rules.nearest_valid(operator, arch, problem, config) if faults else None
    fix = Values((name, value) for name, value in (nearest or {}).items() if config.get(name, value) != value)
    rows: dict[str, LeverRow] = {}
    for variant in config, *_variants(operator, arch, problem, axes, config):
        for name, offered in rules.choices(operator, arch, problem, variant).items():
            blamed = (fault.message for fault in faults if name in fix or name in fault.levers[: not fix])
            lever = operator.config_type.fields[name]
            row = LeverRow(lever, offered, axes.get(name, ()), variant.get(name, lever.default), next(blamed, ""))
            rows.setdefault(name, row)
    ordered = [rows[name] for name in operator.config_type.fields if name in rows]
    try:
        signature = problem.signature()
        needs = operator.shared_bytes(arch, signature, config), operator.block_threads(arch, signature, config)
    except Exception:
        # An operator owes no figures for a config that it has refused.
        if not faults:
            raise
        return Form(config, ordered, faults, fix, None, None)
    return Form(config, ordered, faults, fix, *needs)


def _representative(operator: AnyOperator, arch: Arch, problem: Problem, grid: Grid) -> Config:
    configs = (rules.config_at(operator, arch, problem, grid.point(index)) for index in _sample(grid, _LOOK_FOR_VALID))
    first: Config = next(configs)
    valid = (each for each in itertools.chain([first], configs) if not rules.violations(operator, arch, problem, each))
    return next(valid, first)


def _variants(operator: AnyOperator, arch: Arch, problem: Problem, axes: Axes, config: Config) -> list[Config]:
    """A config for each chosen value of the levers that decide which others apply."""
    deciding = {name for lever in operator.config_type.fields.values() for name in lever.when}
    fixed = {name: value for name, value in config.items() if name in axes}
    return [
        rules.config_at(operator, arch, problem, fixed | {name: value})
        for name in axes
        if name in deciding and len(axes[name]) > 1
        for value in axes[name]
    ]


def _sample(grid: Grid, most: int) -> Sequence[int]:
    if grid.size <= most:
        return range(grid.size)
    draw = random.Random(0)
    return [0, *(draw.randrange(grid.size) for _ in range(most - 1))]


def count_text(operator: AnyOperator, arch: Arch, problem: Problem, axes: Axes) -> str:
    """How many of the combinations are valid. A large grid is sampled."""
    grid = Grid(dict(axes))
    if grid.size <= _COUNT_EXACTLY:
        valid = sum(1 for _ in rules.valid_configs(operator, arch, problem, Space.of(grid)))
        if grid.size > 1:
            return f"{valid:,} valid of {grid.size:,} combinations"
        return f"One config, valid on {arch.name}" if valid else f"One config, invalid on {arch.name}"
    configs = (rules.config_at(operator, arch, problem, grid.point(index)) for index in _sample(grid, _COUNT_EXACTLY))
    share = sum(not rules.violations(operator, arch, problem, config) for config in configs) / _COUNT_EXACTLY
    return f"About {float(f'{share * grid.size:.2g}'):,.0f} valid of {grid.size:,}"


def chosen(
    operator: AnyOperator, arch: Arch, problem: Problem, axes: Axes, name: str, values: Sequence[Scalar]
) -> Axes:
    """`axes` with one lever set, less the levers that then no longer apply."""
    changed = {key: each for key, each in {**axes, name: tuple(values)}.items() if each}
    shown = {row.lever.name for row in form(operator, arch, problem, changed).rows}
    return {key: each for key, each in changed.items() if key in shown}


def fixed(axes: Axes, fix: Values) -> Axes:
    """`axes` with a form's fix. A lever that has several values keeps them, and gains the one that works."""
    kept = {name: values for name, values in axes.items() if len(values) > 1}
    return {**axes, **{name: tuple(dict.fromkeys((value, *kept.get(name, ())))) for name, value in fix.items()}}
