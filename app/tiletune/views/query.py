"""Filters such as `us<120 tile_m=64/128 wrong`."""

import operator
import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tiletune.errors import InputError
from tiletune.model.values import first_few, show, unknown
from tiletune.views.columns import Column, named_columns
from tiletune.views.results import KEY, Results

_ORDERS: Mapping[str, Callable[[Any, Any], Any]] = {
    "<=": operator.le,
    ">=": operator.ge,
    "<": operator.lt,
    ">": operator.gt,
}
_SIGN = r"<=|>=|!=|==|=|<|>"
_TRUTH = {"on": "true", "1": "true", "off": "false", "0": "false"}
# A comma parts two conditions, as in a config that was pasted. Any other stays in its value, as in 7,315.
_BETWEEN = re.compile(r",?(?:\s|$),?|,(?=[^\s,]*[<=>])")
_NUMBER = re.compile(r"-?(\d+(,\d{3})*(\.\d*)?|\.\d+)(e[-+]?\d+)?")


class Condition(NamedTuple):
    """With several `values`, any may match."""

    column: Column
    sign: str
    values: tuple[str, ...]

    def __str__(self) -> str:
        return f"{self.column.words[0]}{self.sign}{'/'.join(self.values)}"


class Query(NamedTuple):
    """A row must meet every condition, and have every word in its problem, series, config, status or reason."""

    conditions: list[Condition]
    words: list[str]


def parse_query(text: str, results: Results) -> Query:
    query, named = Query([], []), named_columns(results)
    joined = re.sub(rf"\s*({_SIGN})\s*", r"\1", " ".join(text.lower().replace("≤", "<=").replace("≥", ">=").split()))
    for term in filter(None, _BETWEEN.split(joined)):
        name, *rest = re.split(f"({_SIGN})", term)
        if not rest:
            query.words.extend(term.split(","))
        elif len(rest) != 2 or not (name and rest[1]):
            raise InputError(f"Write a condition as us<120 or status=ok, not {term}.")
        elif name not in named:
            raise unknown("column", name, named)
        else:
            query.conditions.append(Condition(named[name], rest[0], tuple(rest[1].split("/"))))
    return query


def _number(condition: Condition, text: str) -> float:
    plain = text.rstrip("%x\N{MULTIPLICATION SIGN}")
    if not _NUMBER.fullmatch(plain):
        raise InputError(f"In {condition}, {text!r} is not a number. Give it in the unit of its column.")
    return float(plain.replace(",", ""))


def meeting(results: Results, condition: Condition) -> NDArray[np.bool_]:
    """Which rows meet it. A row that has no value there meets no condition."""
    column, sign, texts = condition
    if sign in _ORDERS:
        if len(texts) > 1:
            raise InputError(f"In {condition}, {sign} takes one value.")
        numbers = results.numbers(column.key)
        if not column.write and np.isnan(numbers).all():
            raise InputError(f"In {condition}, {column.title} holds no numbers. Use = or !=.")
        return np.asarray(_ORDERS[sign](numbers * column.scale, _number(condition, texts[0])))
    if column.write:
        figures = results[column.key] * column.scale
        known, equal = np.isfinite(figures), np.zeros(len(results), bool)
        for text in texts:
            # Equal to as many places as were typed, since the table rounds.
            places = 10.0 ** -len(text.partition(".")[2].rstrip("%x"))
            equal |= np.abs(figures - _number(condition, text)) <= places / 2
    else:
        codes = results.categories(column.key)[0]
        known, equal = codes >= 0, np.isin(codes, [c for text in texts for c in _codes(condition, text, results)])
    return np.asarray(known & ~equal if sign == "!=" else equal)


def _codes(condition: Condition, text: str, results: Results) -> list[int]:
    if "," in text:
        raise InputError(f"In {condition}, leave out the comma. A slash gives several values, as in 64/128.")
    key = condition.column.key
    values = results.categories(key)[1]
    sample = next((value for value in values if value is not None), "")
    if not isinstance(sample, bool | str):
        return np.flatnonzero(results.numbers_of(key) == _number(condition, text)).tolist()
    if results.operator and key != "status":
        declared = results.operator.problem_type if key.startswith(KEY) else results.operator.config_type
        if field := declared.fields.get(condition.column.title):
            text = show(field.parse(text)).lower()
    elif key == "status" and text not in values:
        raise InputError(f"In {condition}, a status is one of {first_few(values, len(values))}.")
    wanted = _TRUTH.get(text, text) if isinstance(sample, bool) else text
    return [code for code, value in enumerate(values) if value is not None and show(value).lower() == wanted]
