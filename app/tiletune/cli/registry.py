"""The `registry` commands."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tiletune.cli import INTERRUPTED, options
from tiletune.cli.output import (
    JsonFlag,
    counted,
    emit,
    emit_json,
    figure,
    marked,
    note,
    percent,
    printable,
    say,
    show_table,
)
from tiletune.errors import InputError

if TYPE_CHECKING:
    from tiletune.model.registry import Registry
    from tiletune.plugins import Catalog

app = typer.Typer(help="Make, inspect, convert, merge and shrink registries.", no_args_is_help=True)

File = Annotated[Path, typer.Argument(metavar="FILE", help="A registry: Tiletune's, or in a format a plugin reads.")]


def _opened(*paths: Path) -> "tuple[Catalog, list[Registry]]":
    from tiletune.cli.arguments import registry_from
    from tiletune.plugins import Catalog

    catalog = Catalog.load()
    return catalog, [registry_from(path, catalog) for path in paths]


def _deliver(registry: "Registry", catalog: "Catalog", out: Path | None, as_json: bool) -> None:
    """Writes `registry` and shows it. With no file to write, its text goes to standard output."""
    from tiletune.cli.listing import registry_document, show_registry
    from tiletune.paths import write_atomically
    from tiletune.registry.file import registry_to_json

    content = registry_to_json(registry)
    if out is None:
        emit(content.decode())
    else:
        write_atomically(out, content)
        if as_json:
            emit_json(registry_document(registry, catalog))
        else:
            show_registry(registry, catalog)
    _note_size(registry, content, out)


def _note_size(registry: "Registry", content: bytes, out: Path | None) -> None:
    from tiletune.model.hardware import size_text

    size = f"{counted(len(registry.kernels), 'kernel')}, {size_text(len(content))}."
    note(f"Wrote {out}: {size}" if out else size)


@app.command()
def new(
    operator_name: options.OperatorName,
    arch_name: options.ArchName,
    config: options.Configs = None,
    problem: options.Problems = None,
    name: options.RegistryName = "",
    out: options.OutFile = None,
    as_json: JsonFlag = False,
) -> None:
    """Make a registry of these configs. It builds nothing, and needs no GPU.

    Each config gives a kernel for the signature of each --problem. With no --out, the JSON is printed.
    A config that is invalid on ARCH is kept, marked with the reason; if all are, the exit status is 1.
    """
    from tiletune.architectures import find_arch
    from tiletune.cli import arguments
    from tiletune.model.registry import Entry, Registry
    from tiletune.model.values import split_pairs
    from tiletune.registry.merging import registry_from_configs

    catalog, _ = _opened()
    operator, arch = catalog.operator(operator_name), find_arch(arch_name)
    entries: dict[str, Entry] = {}
    for named in arguments.configs_from(operator, config or ["default"]):
        signature = arguments.preset_signature(operator, named)
        problems = [arguments.overlaid(operator, signature, split_pairs(text)) for text in problem or [""]]
        for entry in registry_from_configs("", operator, arch, problems, [named]).kernels:
            entries.setdefault(entry.kernel.id, entry)
            if entry.unusable:
                note(f"{named.name} is invalid on {arch.name}, and is marked so. {entry.unusable}")
    registry = Registry(name=name or (printable(out.stem) if out else operator.name), kernels=tuple(entries.values()))
    _deliver(registry, catalog, out, as_json)
    if all(entry.unusable for entry in registry.kernels):
        raise typer.Exit(1)


@app.command()
def show(
    file: File,
    device: Annotated[
        str | None, typer.Option(metavar="ID", help="Also say what should be measured again for this device.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """List a registry's kernels, rules and routes.

    It also says what should be measured again.
    """
    from tiletune.cli.arguments import device_from
    from tiletune.cli.listing import registry_document, show_registry

    catalog, (registry,) = _opened(file)
    info = device_from(device) if device else None
    if as_json:
        emit_json(registry_document(registry, catalog, info))
    else:
        show_registry(registry, catalog, info)


@app.command()
def convert(
    file: Annotated[Path, typer.Argument(metavar="IN")],
    out: Annotated[
        Path, typer.Argument(metavar="OUT", callback=options.writable_or_dash, help="A file, or - for a preview.")
    ],
    to: Annotated[str, typer.Option(metavar="FORMAT", help="tiletune, ck, or another plugin's format.")] = "tiletune",
    as_json: JsonFlag = False,
) -> None:
    """Write a registry in another format.

    It names what that format cannot hold.
    """
    from tiletune.paths import write_atomically
    from tiletune.registry.exchange import registry_text

    catalog, (registry,) = _opened(file)
    exported = registry_text(registry, to, catalog)
    content = exported.text.encode()
    for remark in exported.notes:
        note(remark)
    if str(out) == "-":
        emit(exported.text)
        _note_size(registry, content, None)
        return
    write_atomically(out, content)
    _note_size(registry, content, out)
    if as_json:
        emit_json({"path": printable(out), "format": to, "bytes": len(content), "notes": exported.notes})


@app.command()
def merge(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...")],
    rule: Annotated[
        list[str] | None,
        typer.Option(
            metavar="'NAME if CONDITION'",
            help="Send problems to one registry, as 'compute if m*n >= 4096^2'. NAME alone takes the rest. "
            "May be repeated; the first that applies decides.",
        ),
    ] = None,
    name: options.RegistryName = "",
    out: options.OutFile = None,
    as_json: JsonFlag = False,
) -> None:
    """Join registries. Where no rule decides, a problem keeps its fastest route. With no --out, the JSON is printed."""
    from tiletune.model.conditions import check_condition, parse_rule
    from tiletune.registry import merging

    catalog, registries = _opened(*files)
    rules = [parse_rule(text) for text in rule or ()]
    operators = {entry.operator for registry in registries for entry in registry.kernels}
    for one in rules:
        check_condition(one.when, [catalog.operator(operator).problem_type for operator in operators])
    merged = merging.merge(name or (printable(out.stem) if out else "merged"), registries, rules, catalog.operators)
    _deliver(merged, catalog, out, as_json)


@app.command()
def diff(
    old: Annotated[Path, typer.Argument(metavar="OLD")],
    new: Annotated[Path, typer.Argument(metavar="NEW")],
    as_json: JsonFlag = False,
) -> None:
    """List the kernels, routes and rules that differ. `tiletune compare` judges the times."""
    from tiletune.cli.listing import show_diff
    from tiletune.tuning.comparison import diff_registries

    catalog, (before, after) = _opened(old, new)
    changes = diff_registries(before, after, catalog.operators)
    if as_json:
        emit_json(changes)
    else:
        show_diff(changes, catalog)


@app.command()
def route(
    file: File,
    problem: options.Problems = None,
    shapes: options.Shapes = None,
    overrides: options.Overrides = None,
    operator_name: Annotated[str, typer.Option("--operator", metavar="OP", help="If the registry has several.")] = "",
    arch: Annotated[str, typer.Option("--arch", metavar="ARCH", help="The default is its first kernel's.")] = "",
    as_json: JsonFlag = False,
) -> None:
    """Say which kernel takes each problem, and why. It runs nothing. The exit status is 1 if one has no kernel."""
    from tiletune.cli import arguments
    from tiletune.cli.listing import show_choices
    from tiletune.registry.merging import registry_workload
    from tiletune.registry.routing import Router

    catalog, (registry,) = _opened(file)
    operators = sorted({entry.operator for entry in registry.kernels})
    if not operators:
        raise InputError(f"{file} has no kernels.")
    if not operator_name and len(operators) > 1:
        raise InputError(f"{file} has kernels of {' and '.join(operators)}. Choose one with --operator.")
    operator = catalog.operator(operator_name or operators[0])
    if operator.name not in operators:
        raise InputError(f"{file} has no {operator.name} kernel. Its operators: {', '.join(operators)}.")
    usual = registry_workload(registry, operator.name)
    workload = arguments.workload_from(operator, catalog, problem, shapes, overrides, usual)
    if not workload:
        raise InputError(f"{file} has no routes of its own. Name the problems with --problem or --shapes.")
    router = Router(registry, catalog, arch or next(e.arch for e in registry.kernels if e.operator == operator.name))
    choices = {demand.problem: router.choose(operator.name, demand.problem) for demand in workload}
    show_choices(choices, operator.name, catalog, as_json)
    if any(choice.entry is None for choice in choices.values()):
        raise typer.Exit(1)


def _measured_everywhere(registry: "Registry", catalog: "Catalog", devices: list[str]) -> "Registry":
    """`registry` with each of its kernels timed on every routed problem of its signature."""
    from msgspec.structs import replace

    from tiletune.cli.arguments import device_from
    from tiletune.cli.progress import run_with_progress
    from tiletune.model.measurement import Method
    from tiletune.model.rules import as_stored
    from tiletune.model.study import NamedConfig, Run, Study
    from tiletune.registry.merging import registry_workload, with_measurements

    usable = [entry for entry in registry.kernels if not entry.unusable]
    archs = sorted({entry.arch for entry in usable})
    timed = [m for m in registry.measurements if m.time_us]
    ranked = any(not m.device.simulated for m in timed)
    method = replace(timed[0].method, baseline=False) if timed else Method()

    for device in map(device_from, devices) if devices else [device_from(None)]:
        if device.arch not in archs or (device.simulated and ranked):
            wanted = f"{'a GPU' if ranked else 'a device'} of {' or '.join(archs)}"
            raise InputError(
                f"Times from {device.id} cannot rank the kernels of {registry.name}. Give --device {wanted}."
            )

    for operator, signature in dict.fromkeys((entry.operator, entry.signature) for entry in usable):
        entries = [entry for entry in usable if (entry.operator, entry.signature) == (operator, signature)]
        known = catalog.operator(operator)
        configs = tuple(dict.fromkeys(NamedConfig(e.kernel.id, as_stored(known, e.config)) for e in entries))
        kind = known.problem_type
        workload = tuple(d for d in registry_workload(registry, operator) if kind(d.problem).signature() == signature)
        if workload:
            plan = Run(configs=configs)
            study = Study(operator=operator, workload=workload, plan=plan, devices=tuple(devices), method=method)
            outcome = run_with_progress(study, catalog)
            if outcome.stopped:
                raise typer.Exit(INTERRUPTED)
            registry = with_measurements(registry, workload, outcome.measurements, catalog.operators)
    return registry


@app.command()
def shrink(
    file: File,
    kernels: Annotated[int, typer.Option(min=1, metavar="N", help="The most kernels to keep.")],
    out: options.OutFile = None,
    measure: Annotated[
        bool, typer.Option("--measure", help="First time each kernel on every problem, to fill the gaps of a search.")
    ] = False,
    study: Annotated[
        int | None, typer.Option(metavar="ID", help="Also choose among all the kernels of this stored study.")
    ] = None,
    device: options.Devices = None,
    as_json: JsonFlag = False,
) -> None:
    """Keep the best N kernels, and report the loss.

    They are those that take the least time on the registry's problems, weighted by their counts.
    """
    from tiletune.cli.labels import config_labels, problem_labels
    from tiletune.cli.results import stored_study
    from tiletune.registry import merging
    from tiletune.registry.file import save_registry
    from tiletune.tuning.analysis import SIMULATED_NOTE

    catalog, (registry,) = _opened(file)
    others = stored_study(study)[1].measurements if study is not None else ()
    if measure:
        registry = _measured_everywhere(registry, catalog, device or [])
    shrunk = merging.shrink(registry, kernels, measurements=others, operators=catalog.operators)
    if out:
        save_registry(shrunk.registry, out)
        note(f"Wrote {out}.")
    rows = shrunk.problems
    if as_json:
        problems = [
            {"problem": r.kept.problem, "config": r.kept.config, "count": r.count, "loss": r.loss} for r in rows
        ]
        summary = {"loss": shrunk.loss, "exact": shrunk.exact, "simulated": shrunk.simulated}
        emit_json({"kernels": shrunk.registry.kernels, "problems": problems, **summary})
        return
    for operator in dict.fromkeys(row.kept.operator for row in rows):
        own = [row for row in rows if row.kept.operator == operator]
        posed = problem_labels(catalog, operator, (row.kept.problem for row in own))
        kept = config_labels(catalog, operator, (row.kept.config for row in own))
        show_table(
            ["Problem", "Count", "Kernel", marked("us", shrunk.simulated), marked("Best us", shrunk.simulated), "Loss"],
            (
                [posed[m.problem], r.count, kept[m.config], figure(m.time_us), figure(r.best.time_us), percent(r.loss)]
                for r in own
                for m in [r.kept]
            ),
        )
    say(
        f"With {counted(len(shrunk.registry.kernels), 'kernel')} in place of {len(registry.kernels)}, "
        f"the workload takes {percent(shrunk.loss)} longer than with each problem's winner."
    )
    if shrunk.simulated:
        say(SIMULATED_NOTE)


@app.command()
def stale(
    files: Annotated[
        list[Path] | None, typer.Argument(metavar="[FILE]...", help="Registries. The default is all that plugins ship.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Say which kernels must be measured again, and exit with 1 if any must. It needs no GPU and compiles nothing."""
    from tiletune.cli.arguments import registry_from
    from tiletune.measure.describing import in_a_worker
    from tiletune.registry.staleness import stale_kernels, why_stale

    catalog, _ = _opened()
    if not files and catalog.faults:
        raise InputError(catalog.why_missing(catalog.faults[0].name))
    shipped = [Path(name) for operator in catalog.operators.values() for name in operator.registries()]
    found = []
    for file in files or shipped:
        registry = registry_from(file, catalog)
        for operator in {entry.operator for entry in registry.kernels}:
            catalog.operator(operator)
        with in_a_worker() as launches:
            causes = stale_kernels(registry, catalog, launches)
        found.append({"registry": str(file), "stale": bool(causes), "kernels": causes})
        if not as_json:
            current = "Nothing is stale." if registry.measurements else "It holds no measurements."
            say(f"{file}: {' '.join(why_stale(registry, causes)) or current}")
    if as_json:
        emit_json({"registries": found})
    if any(each["stale"] for each in found):
        raise typer.Exit(1)


@app.command()
def schema() -> None:
    """Print the JSON schema of registry files."""
    from tiletune.registry.file import registry_schema

    emit_json(registry_schema())
