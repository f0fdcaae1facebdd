"""Configs as people name them."""

from tiletune.model.operator import AnyOperator
from tiletune.model.study import NamedConfig
from tiletune.model.values import unknown


def named_config(operator: AnyOperator, text: str) -> NamedConfig:
    """`tile_m=64`, `latency`, `latency,tile_m=32`, or `default`."""
    name = text.strip() or "default"
    first, _, rest = name.partition(",")
    if "=" in first:
        return NamedConfig(name, operator.config_type.parse(name))
    presets = operator.presets()
    if first not in presets and first != "default":
        raise unknown(f"{operator.name} preset", first, presets)
    levers = operator.config_type.parse(presets[first].config if first in presets else "")
    return NamedConfig(name, levers.replace(operator.config_type.parse(rest)))
