import threading
from collections import Counter
from types import SimpleNamespace

import pytest
from msgspec.structs import replace

from tests.tuning.scripted import ScriptedBench, Toy, bowl, conduct, toy_catalog, toy_study
from tiletune.errors import InputError, TiletuneError
from tiletune.hookspecs import hookimpl
from tiletune.model.measurement import Measurement, Method
from tiletune.model.registry import Entry, Registry
from tiletune.model.space import Grid, Space
from tiletune.model.study import NamedConfig, Notice, Progress, Run, Started, Tune, slot
from tiletune.model.values import Values
from tiletune.registry.merging import winners
from tiletune.tuning import tune_task
from tiletune.tuning.crew import Lane
from tiletune.tuning.engine import run_on, run_study

BEST = Values(x=9, y=7)
VALID = 12 * 12 - 12
EXHAUSTIVE = Tune(strategy="exhaustive")


def winning(outcome):
    return [winner.measurement.config for winner in winners(outcome.measurements)]


def stop_after(count):
    stop, seen = threading.Event(), []

    def on_event(event):
        seen.extend([event] if isinstance(event, Measurement) else [])
        if len(seen) >= count:
            stop.set()

    return {"stop": stop, "on_event": on_event}


def test_an_exhaustive_tune_tries_each_valid_config_once(store):
    bench = ScriptedBench()
    outcome = conduct(toy_study(EXHAUSTIVE, (64, 128)), store, bench)
    assert len(bench.screened) == len(set(bench.screened)) == len(outcome.measurements) == 2 * VALID
    assert all(config["x"] + config["y"] != 13 for _, config in bench.screened)
    assert winning(outcome) == [BEST, BEST]
    assert set(store.measurements(outcome.study_id)) == set(outcome.measurements)
    assert store.studies()[0].state == "done"


@pytest.mark.parametrize("strategy", ["guided", "random", "exhaustive"])
@pytest.mark.parametrize("budget", [1, 7])
def test_the_budget_counts_configs_for_each_problem(store, strategy, budget):
    outcome = conduct(toy_study(Tune(strategy=strategy, budget=budget), (64, 128, 64)), store)
    assert Counter(m.problem["n"] for m in outcome.measurements) == {64: budget, 128: budget}


def test_a_gpu_gets_64_tries_by_default(store):
    assert len(conduct(toy_study(Tune()), store).measurements) == 64


def test_a_budget_in_seconds_ends_the_search_and_still_has_finalists(store):
    outcome = conduct(toy_study(Tune(seconds=0.1)), store, ScriptedBench(seconds=0.02))
    assert 1 <= len(outcome.measurements) <= 6
    assert any(m.final for m in outcome.measurements)


def test_the_default_config_and_similar_problems_winners_come_first(store):
    conduct(toy_study(EXHAUSTIVE, (64,)), store)
    bench = ScriptedBench()
    conduct(toy_study(Tune(budget=4), (100,)), store, bench)
    assert [config for _, config in bench.screened[:2]] == [Values(x=1, y=1), BEST]


def test_a_hint_outside_the_space_is_not_tried(store):
    conduct(toy_study(EXHAUSTIVE), store)
    outcome = conduct(toy_study(Tune(space=Space.of(Grid.of(x=(2, 3), y=4))), (100,)), store)
    assert {m.config for m in outcome.measurements} == {Values(x=2, y=4), Values(x=3, y=4)}


def test_builds_and_the_next_problem_are_prepared_ahead(store):
    bench = ScriptedBench()
    conduct(toy_study(Tune(budget=40), (64, 128)), store, bench, cores=8)
    assert sum(jobs_done == 0 for problem, _, jobs_done in bench.prepared if problem["n"] == 64) == 8
    assert min(jobs_done for problem, _, jobs_done in bench.prepared if problem["n"] == 128) < 40


def test_the_reported_time_comes_from_the_finalists_round(store):
    lucky = Values(x=2, y=2)

    def script(job, config):
        return 1.0 if job.brief and config == lucky else bowl(job, config) * (1 if job.brief else 2)

    bench = ScriptedBench(script)
    outcome = conduct(toy_study(EXHAUSTIVE, method=Method(baseline=True)), store, bench)
    *screenings, last = bench.jobs
    assert all(job.brief and not job.method.baseline for job in screenings)
    assert screenings[-1].cutoff_us == pytest.approx(1.3)
    assert (last.brief, last.method.baseline, last.cutoff_us) == (False, True, None)
    assert {m.config for m in outcome.measurements if m.final} == set(last.configs) >= {lucky, BEST}
    [winner] = winners(outcome.measurements)
    assert (winner.measurement.config, winner.measurement.time_us) == (BEST, 128)
    assert winner.measurement.baseline and winner.measurement.screened_us == 64


@pytest.mark.parametrize(("screened_us", "finalist"), [(105, True), (110, False)])
def test_the_default_is_a_finalist_if_it_comes_close_however_many_are_closer(store, screened_us, finalist):
    default = {"x": 1, "y": 1}

    def script(job, config):
        return 100 if config != default else screened_us if job.brief else 90

    outcome = conduct(toy_study(Tune(budget=20)), store, ScriptedBench(script))
    assert (default in [m.config for m in outcome.measurements if m.final]) == finalist


def test_a_similar_problems_winner_is_a_finalist_though_others_were_luckier(store):
    def script(job, config):
        if job.problem["n"] == 64 or not job.brief:
            return bowl(job, config)
        return 100.0 + (5 if config == BEST else -config["x"] / 10)

    assert winning(conduct(toy_study(EXHAUSTIVE, (64, 128)), store, ScriptedBench(script))) == [BEST, BEST]


def test_when_every_finalist_fails_the_next_ones_get_a_round(store):
    def script(job, config):
        return "crashed" if not job.brief and bowl(job, config) < 72 else bowl(job, config)

    outcome = conduct(toy_study(EXHAUSTIVE), store, ScriptedBench(script))
    assert Counter(m.status for m in outcome.measurements)["crashed"] == 5
    assert winners(outcome.measurements)[0].measurement.final


@pytest.mark.parametrize("time_us", [0.0, float("inf"), -1.0])
def test_a_time_that_is_no_time_never_wins(store, time_us):
    bench = ScriptedBench(lambda job, config: time_us if config["x"] == 1 else bowl(job, config))
    assert winning(conduct(toy_study(EXHAUSTIVE), store, bench)) == [BEST]


def wrong_on_128(job, config):
    return "wrong" if job.problem["n"] == 128 and config["x"] > 6 else bowl(job, config)


@pytest.mark.parametrize("sizes", [(64, 128), (128, 64)])
def test_a_kernel_that_is_wrong_on_one_problem_wins_no_other(store, sizes):
    outcome = conduct(toy_study(EXHAUSTIVE, sizes), store, ScriptedBench(wrong_on_128))
    assert [winner.measurement.final for winner in winners(outcome.measurements)] == [True, True]
    assert all(m.config["x"] <= 6 for m in outcome.measurements if m.final)
    [barred] = [m for m in outcome.measurements if m.config == BEST and m.status == "ok"]
    assert "wrong on 128" in barred.warnings[0]


def test_a_kernel_found_wrong_by_an_earlier_study_cannot_win_until_it_is_edited(store):
    conduct(toy_study(Run(configs=(NamedConfig("best", BEST),)), (128,)), store, ScriptedBench(wrong_on_128))
    outcome = conduct(toy_study(EXHAUSTIVE), store)
    assert winning(outcome) != [BEST]
    assert "wrong on 128" in next(m.message for m in outcome.measurements if m.config == BEST)
    assert winning(conduct(toy_study(EXHAUSTIVE), store, ScriptedBench(version=2))) == [BEST]


@pytest.mark.parametrize("strategy", ["guided", "random", "exhaustive"])
def test_a_stopped_tune_carries_on_and_a_finished_one_measures_nothing(store, strategy):
    def script(job, config):
        return "crashed" if config["x"] == 1 else bowl(job, config)

    study = toy_study(Tune(strategy=strategy, budget=30), (64, 128))
    first = conduct(study, store, ScriptedBench(script, seconds=0.005), **stop_after(10))
    assert first.stopped and store.studies()[0].state == "stopped"
    bench = ScriptedBench(script)
    second = conduct(study, store, bench)
    before = {(m.problem["n"], m.config) for m in first.measurements}
    assert not before & set(bench.screened)
    assert len(before) + len(bench.screened) == len(second.measurements) == 60
    idle = ScriptedBench(script)
    third = conduct(study, store, idle)
    assert not idle.jobs and all(m.reused for m in third.measurements)
    assert {m.config for m in third.measurements if m.final} == {m.config for m in second.measurements if m.final}


def test_a_longer_search_keeps_the_finalists_whose_round_was_throttled(store):
    def script(job, config):
        return bowl(job, config) * (1 if job.brief else 2)

    plan = replace(EXHAUSTIVE, budget=VALID - 1)
    conduct(toy_study(plan), store, ScriptedBench(script))
    assert winning(conduct(toy_study(replace(plan, budget=VALID)), store, ScriptedBench(script))) == [BEST]


def test_asking_for_a_baseline_repeats_only_the_finalists_round(store):
    conduct(toy_study(Tune(budget=8)), store)
    bench = ScriptedBench()
    outcome = conduct(toy_study(Tune(budget=8), method=Method(baseline=True)), store, bench)
    assert [job.brief for job in bench.jobs] == [False]
    assert all(m.baseline and not m.reused for m in outcome.measurements if m.final)


@pytest.mark.parametrize(
    "plan, method, bench",
    [
        (Tune(budget=8, fresh=True), Method(), {}),
        (Tune(budget=8), Method(rtol=0.5), {}),
        (Tune(budget=8), Method(), {"version": 2}),
        (Tune(budget=8), Method(), {"name": "Another card"}),
        (Run(), Method(), {}),
    ],
)
def test_fresh_stale_and_run_reuse_nothing(store, plan, method, bench):
    conduct(toy_study(Tune(budget=8)), store)
    outcome = conduct(toy_study(plan, method=method), store, ScriptedBench(**bench))
    assert outcome.measurements and not any(m.reused for m in outcome.measurements)


def test_a_run_times_configs_and_registries_in_one_job(store):
    entry = Entry(operator="toy", arch="gfx942", signature=Values(dtype="fp16"), config=BEST)
    configs = NamedConfig("a", Values(x=2)), NamedConfig("a", Values(x=3)), NamedConfig("best", BEST)
    plan = Run(configs=configs, registries=(Registry(name="tuned", kernels=(entry,)), Registry(name="empty")))
    bench = ScriptedBench()
    results = {m.series: m for m in conduct(toy_study(plan), store, bench).measurements}
    assert [job.configs for job in bench.jobs] == [(Values(x=2, y=1), Values(x=3, y=1), BEST)]
    assert list(results) == ["a", "a (2)", "best", "tuned", "empty"]
    assert results["tuned"].config == BEST
    assert results["empty"].status == "unsupported" and results["empty"].message


def test_events_start_with_the_study_and_each_measurement_is_stored_before_it_is_told(store):
    events = []

    def on_event(event):
        events.append(event)
        if isinstance(event, Measurement):
            assert slot(event) in map(slot, store.measurements(events[0].study_id))

    conduct(toy_study(Tune(budget=5), (64, 128)), store, ScriptedBench(seconds=0.002), on_event=on_event)
    assert isinstance(events[0], Started)
    progress = [event for event in events if isinstance(event, Progress)]
    assert [step.done for step in progress] == sorted(step.done for step in progress)
    assert progress[-1].done == progress[-1].total == 12


def test_a_space_with_nothing_valid_says_why(store):
    events = []
    outcome = conduct(toy_study(Tune(space=Space.of(Grid.of(x=6, y=7)))), store, on_event=events.append)
    assert outcome.measurements == ()
    assert "must not be 13" in next(event.text for event in events if isinstance(event, Notice))


def test_a_rule_that_raises_costs_only_its_configs(store, monkeypatch):
    monkeypatch.setattr(Toy, "violations", lambda self, arch, signature, config: [] * (1 // (config.x - 5)))
    events = []
    assert len(conduct(toy_study(EXHAUSTIVE), store, on_event=events.append).measurements) == 11 * 12
    [notice] = (event for event in events if isinstance(event, Notice))
    assert "ZeroDivisionError in <lambda> (test_engine.py:" in notice.text


def test_a_plugins_strategy_is_used_and_one_that_raises_is_a_clear_error(store):
    class Diagonal:
        name, help = "diagonal", "x = y, until x is 4."

        def start(self, task):
            self.configs = (task.resolve(Values(x=x, y=x)) for x in range(1, 13))
            return self

        def ask(self, count):
            return [next(self.configs)]

        def tell(self, config, time_us):
            assert config["x"] < 4, "a slip in the strategy"

    catalog = toy_catalog()
    catalog.add(SimpleNamespace(tiletune_strategies=hookimpl(lambda: [Diagonal()])), "diagonal")
    with pytest.raises(TiletuneError, match="a slip in the strategy"):
        run_on([Lane(ScriptedBench(), 1)], toy_study(Tune(strategy="diagonal")), catalog, store)
    assert [str(m.config) for m in store.measurements(store.studies()[0].id)] == ["x=1,y=1", "x=2,y=2", "x=3,y=3"]


def test_stop_reaches_a_search_through_millions_of_invalid_points(store):
    space = Space.of(Grid.of(x=range(-4000, 0), y=range(1, 4000)))
    stop = threading.Event()
    threading.Timer(0.1, stop.set).start()
    assert conduct(toy_study(Tune(space=space)), store, stop=stop).stopped


@pytest.mark.parametrize(
    "plan, reason",
    [
        (Tune(), "in a row could not run"),
        (Tune(strategy="random"), "in a row could not run"),
        (Tune(strategy="exhaustive", seconds=0.01), "its time ran out"),
    ],
)
def test_a_search_gives_up_on_millions_of_invalid_points(store, monkeypatch, plan, reason):
    monkeypatch.setattr(tune_task, "_MOST_MISSES", 500)
    events, plan = [], replace(plan, space=Space.of(Grid.of(x=range(-4000, 0), y=range(1, 4000))))
    assert conduct(toy_study(plan), store, on_event=events.append).measurements == ()
    ended, why = (event.text for event in events if isinstance(event, Notice))
    assert reason in ended and "x must be from 1" in why


def test_an_exhaustive_search_walks_past_any_number_of_invalid_points(store, monkeypatch):
    monkeypatch.setattr(tune_task, "_MOST_MISSES", 50)
    plan = replace(EXHAUSTIVE, space=Space.of(Grid.of(x=range(-200, 3), y=2)))
    assert len(conduct(toy_study(plan), store).measurements) == 2


def test_stop_does_not_wait_for_a_strategy_that_hangs(store, monkeypatch):
    stop, over = threading.Event(), threading.Event()
    monkeypatch.setattr(tune_task.TuneTask, "_ask", lambda self, count: (stop.set(), over.wait(), [])[2])
    try:
        assert conduct(toy_study(Tune()), store, stop=stop).stopped
    finally:
        over.set()
        for thread in threading.enumerate():
            if thread.name == "tiletune-study":
                thread.join()


def test_an_interrupt_stops_the_bench_and_keeps_what_was_measured(store):
    def on_event(event):
        if isinstance(event, Measurement):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        conduct(toy_study(EXHAUSTIVE), store, ScriptedBench(seconds=0.02), on_event=on_event)
    [record] = store.studies()
    assert record.state == "stopped" and 0 < record.count < VALID
    assert not [thread for thread in threading.enumerate() if thread.name == "tiletune-study"]


@pytest.mark.parametrize(
    "plan, sizes, message",
    [
        (Tune(strategy="guidde"), (64,), "Did you mean guided"),
        (Tune(budget=0), (64,), "at least 1"),
        (Tune(seconds=float("nan")), (64,), "more than 0 seconds"),
        (Run(), (), "no problems"),
    ],
)
def test_a_bad_study_is_refused_before_a_device_is_opened(store, plan, sizes, message):
    with pytest.raises(InputError, match=message):
        run_study(toy_study(plan, sizes, devices=("no such device",)), toy_catalog(), store)
    assert store.studies() == []


def test_an_unknown_space_is_refused(store):
    with pytest.raises(InputError, match="Unknown space 'wide'"):
        conduct(toy_study(Tune(space="wide")), store)
