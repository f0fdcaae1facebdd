"""Workloads from suites, files and pasted text. A file's kind is recognised by its content."""

import csv
import io
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from tiletune.errors import InputError
from tiletune.formats.documents import TextDocument
from tiletune.formats.guard import FormatFault, guarded
from tiletune.formats.limits import MAX_CALLS, MAX_PROBLEMS, MAX_REMARKS
from tiletune.formats.plain_workloads import PlainTable, ProblemList
from tiletune.formats.results import safe_cell
from tiletune.model.interchange import Finding, ModelOptions, Shape, Skip, WorkloadReader
from tiletune.model.operator import AnyOperator
from tiletune.model.study import Demand, Workload
from tiletune.model.values import Scalar, Values, unknown
from tiletune.plugins import Catalog


class Remark(NamedTuple):
    """Why a row was skipped, or how it was simplified. Where there is no line, `reason` starts with the place."""

    line: int | None
    reason: str

    def __str__(self) -> str:
        return self.reason if self.line is None else f"line {self.line}: {self.reason}"


@dataclass(frozen=True)
class WorkloadReading:
    """`notes` concern the whole file, such as the defaults that were taken. `kind` names the reader."""

    workload: Workload
    skipped: tuple[Remark, ...] = ()
    simplified: tuple[Remark, ...] = ()
    notes: tuple[str, ...] = ()
    kind: str = "suite"


def read_workload(
    suite_or_path: str | Path,
    operator: AnyOperator | str,
    catalog: Catalog,
    *,
    allow_empty: bool = False,
    **options: Any,
) -> WorkloadReading:
    """A suite by name, or a file. `options` are those of `ModelOptions`."""
    operator = catalog.operator(operator) if isinstance(operator, str) else operator
    if isinstance(suite_or_path, str):
        suites = operator.suites()
        if suite_or_path in suites:
            counts = Counter(suites[suite_or_path])
            return WorkloadReading(tuple(Demand(problem, count) for problem, count in counts.items()))
        if suite_or_path.replace("-", "_").isidentifier() and not Path(suite_or_path[:255]).exists():
            raise unknown("suite or file", suite_or_path, suites)
    return _read(TextDocument.from_path(Path(suite_or_path)), operator, catalog, ModelOptions(**options), allow_empty)


def parse_workload(text: str, operator: AnyOperator | str, catalog: Catalog, **options: Any) -> WorkloadReading:
    """As `read_workload`, for text from the clipboard."""
    operator = catalog.operator(operator) if isinstance(operator, str) else operator
    return _read(TextDocument.from_text(text, "The pasted text"), operator, catalog, ModelOptions(**options), False)


def workload_csv(workload: Workload) -> str:
    """A table that `read_workload` reads back."""
    keys = list(dict.fromkeys(key for demand in workload for key in demand.problem))
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow([*keys, "count"])
    writer.writerows([*(safe_cell(demand.problem.get(key)) for key in keys), demand.count] for demand in workload)
    return text.getvalue()


def _read(
    document: TextDocument, operator: AnyOperator, catalog: Catalog, options: ModelOptions, allow_empty: bool
) -> WorkloadReading:
    tally = _Tally(operator, document.origin)
    reader = _reader_of(document, operator, catalog, tally.notes)
    with guarded(reader.name, document.origin):
        tally.add(reader.read(document, options))
    if not tally.counts and not (allow_empty and tally.skipped):
        reasons = "".join(f"\n  {remark}" for remark in tally.skipped[:5])
        raise InputError(f"{document.origin} holds no {operator.name} problem that can be run.{reasons}")
    return tally.reading(reader.name)


def _reader_of(document: TextDocument, operator: AnyOperator, catalog: Catalog, notes: list[str]) -> WorkloadReader:
    table = PlainTable(operator)
    own = [reader for reader in catalog.workload_readers.values() if reader.operator == operator.name]
    others = [reader for reader in catalog.workload_readers.values() if reader.operator != operator.name]
    readers: list[WorkloadReader] = [*own, ProblemList(operator), table]
    for reader in readers + others:
        try:
            with guarded(reader.name, document.origin):
                recognised = reader.recognises(document)
        except FormatFault as fault:
            notes.append(str(fault))
            continue
        if recognised and reader.operator != operator.name:
            raise InputError(f"{document.origin} lists problems of {reader.operator}, not of {operator.name}.")
        if recognised:
            return reader
    columns = ", ".join(names[0] for names in table.required)
    kinds = ", ".join(dict.fromkeys(reader.name for reader in readers))
    raise InputError(
        f"{document.origin} is no {operator.name} workload that Tiletune knows ({kinds}). "
        f"A table needs a header row with the columns {columns}.",
        "\n".join(notes),
    )


class _Tally:
    """Adds up a stream of findings in memory that grows only with the distinct problems."""

    def __init__(self, operator: AnyOperator, origin: str) -> None:
        self.counts: dict[Values, int] = {}
        self.skipped: list[Remark] = []
        self.simplified: list[Remark] = []
        self.notes: list[str] = []
        self._operator = operator
        self._origin = origin
        self._unlisted: Counter[str] = Counter()
        self._parsed: dict[tuple[tuple[str, Scalar], ...], Values | str] = {}

    def add(self, findings: Iterable[Finding]) -> None:
        for finding in findings:
            if isinstance(finding, Shape):
                self._add_shape(finding)
            elif isinstance(finding, Skip):
                self._remark("skipped", finding.place, finding.reason)
            else:
                self.notes.append(finding)

    def reading(self, kind: str) -> WorkloadReading:
        more = [f"{count:,} more rows were {what}, and are not listed." for what, count in self._unlisted.items()]
        workload = tuple(Demand(problem, count) for problem, count in self.counts.items())
        return WorkloadReading(workload, tuple(self.skipped), tuple(self.simplified), (*self.notes, *more), kind)

    def _add_shape(self, shape: Shape) -> None:
        keys = tuple(shape.problem.items())
        if (problem := self._parsed.get(keys)) is None:
            if len(self._parsed) == MAX_PROBLEMS:
                raise InputError(f"{self._origin} lists more than {MAX_PROBLEMS:,} different problems.")
            try:
                problem = self._operator.problem_type.parse(shape.problem)
            except InputError as error:
                problem = str(error)
            self._parsed[keys] = problem
        if isinstance(problem, str):
            self._remark("skipped", shape.place, problem)
        elif not 1 <= shape.calls <= MAX_CALLS:
            self._remark("skipped", shape.place, f"count must be from 1 to {MAX_CALLS}, not {shape.calls}.")
        else:
            self.counts[problem] = self.counts.get(problem, 0) + shape.calls
            if shape.simplified:
                self._remark("simplified", shape.place, f"Runs without {', '.join(shape.simplified)}.")

    def _remark(self, what: str, place: int | str, reason: str) -> None:
        remarks = self.skipped if what == "skipped" else self.simplified
        if len(remarks) == MAX_REMARKS:
            self._unlisted[what] += 1
        else:
            remarks.append(Remark(place, reason) if isinstance(place, int) else Remark(None, f"{place}: {reason}"))
