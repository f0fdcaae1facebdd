"""Tiletune's own space file: `{"tile_m": [64, 128], "pipeline": "mem"}`, or a list of such grids."""

from collections.abc import Sequence

import msgspec

from tiletune.errors import InputError
from tiletune.model.cells import tidy
from tiletune.model.codec import to_json
from tiletune.model.interchange import MAX_AXIS_VALUES
from tiletune.model.node import Node
from tiletune.model.operator import AnyOperator
from tiletune.model.space import Grid, Space
from tiletune.model.values import Scalar, unknown


def space_to_json(space: Space) -> str:
    grids = [grid.axes for grid in space.grids]
    return msgspec.json.format(to_json(grids[0] if len(grids) == 1 else grids), indent=2).decode() + "\n"


def space_from_json(root: Node, operator: AnyOperator) -> Space:
    return Space(tuple(_grid(node, operator) for node in (root if isinstance(root.value, list) else [root])))


def _grid(node: Node, operator: AnyOperator) -> Grid:
    levers = operator.config_type.fields
    names = {name.lower(): name for name in levers}
    axes: dict[str, tuple[Scalar, ...]] = {}
    for key in node.object():
        name = names.get(tidy(key).lower())
        if name is None:
            raise node[key].error(f"is not a lever of {operator.name}. {unknown('lever', key, levers)}".rstrip("."))
        if name in axes:
            raise node.error(f"gives {name} twice")
        try:
            axes[name] = tuple(dict.fromkeys(levers[name].parse(value) for value in _values(node[key])))
        except InputError as error:
            if str(error).startswith(node.origin):
                raise
            raise node[key].error(f"is refused: {error}".rstrip(".")) from None
    if not axes:
        raise node.error("names no lever")
    return Grid(axes)


def _values(axis: Node) -> Sequence[object]:
    values = axis.value if isinstance(axis.value, list) else [axis.value]
    if not 0 < len(values) <= MAX_AXIS_VALUES:
        raise axis.error(f"must have from 1 to {MAX_AXIS_VALUES:,} values, not {len(values):,}")
    if None in values:
        raise axis.error("has a null among its values")
    return [tidy(value) if isinstance(value, str) else value for value in values]
