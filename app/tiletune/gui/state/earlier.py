"""Making an earlier study the work in hand."""

from tiletune.gui.state import registries
from tiletune.gui.state.setup import EXHAUSTIVE, FILE_SPACE
from tiletune.gui.state.workbench import Workbench
from tiletune.model.study import Run, Study, Tune
from tiletune.model.values import Scalar

Changes = dict[str, object]


def load_setup(bench: Workbench, title: str, study: Study) -> None:
    """Its workload, kernels and options, as one edit. The chosen devices stay."""
    bench.catalog.operator(study.operator)
    draft, changes = _of_run(bench, study.plan) if isinstance(study.plan, Run) else _of_tune(title, study.plan)
    draft["workload"] = study.workload
    bench.edit(f"loading of {title}", operator=study.operator, method=study.method, draft=draft, **changes)
    bench.confirmed.emit(f"Loaded the setup of {title}.")


def _of_run(bench: Workbench, plan: Run) -> tuple[Changes, Changes]:
    held, ticked = bench.setup.registries, []
    for registry in plan.registries:
        held, name = registries.added(held, registry)
        ticked.append(name)
    axes: dict[str, tuple[Scalar, ...]] = {}
    for named in plan.configs:
        for lever, value in named.config.items():
            axes[lever] = tuple(dict.fromkeys((*axes.get(lever, ()), value)))
    source = "editor" if not ticked else "both" if plan.configs else "registries"
    return {"axes": axes, "source": source}, {"registries": held, "ticked": tuple(ticked)}


def _of_tune(title: str, plan: Tune) -> tuple[Changes, Changes]:
    exhaustive = plan.strategy == EXHAUSTIVE
    draft: Changes = {"space": plan.space, "exhaustive": exhaustive}
    if not isinstance(plan.space, str):
        draft |= {"space": FILE_SPACE, "file_space": plan.space, "file_name": f"Space of {title}"}
    strategy = None if exhaustive else plan.strategy
    return draft, {
        "strategy": strategy,
        "budget": plan.budget,
        "seconds": plan.seconds,
        "seed": plan.seed,
        "fresh": plan.fresh,
    }
