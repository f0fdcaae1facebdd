"""Like devices, sharing a study's tasks."""

import itertools
import threading
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from tiletune.errors import DeviceError, StoppedError
from tiletune.measure.bench import Bench, Job
from tiletune.model.study import Notice
from tiletune.model.values import Values
from tiletune.tuning.tasks import Setting, Task

_PROBLEMS_AHEAD = 4


@dataclass(eq=False)
class Lane:
    """One device's place in a crew.

    `cores` is how many builds its machine runs at once. `depth` is how many jobs it may be given at once: more
    than one hides a link's delay, and needs a bench that takes calls from several threads.
    """

    bench: Bench
    cores: int
    depth: int = 1
    task: Task | None = None
    queue: deque[Values] = field(default_factory=deque)
    opening: bool = False
    lost: bool = False


@dataclass(frozen=True)
class _Step:
    """With no `job`, the task is to be opened.

    Meanwhile the bench is to prepare the configs just `proposed`, and the tasks in `foreseen`, some with builds.
    """

    task: Task
    job: Job | None = None
    proposed: Sequence[Values] = ()
    foreseen: Sequence[tuple[Task, bool]] = ()


class Crew:
    """Each device takes a problem of its own while there are any, and then helps with the others'.

    A job is in one place at a time: a lane's queue, a thread's hands or the list of those handed back. So it is
    delivered exactly once, whichever devices are lost.
    """

    def __init__(self, setting: Setting, lanes: Sequence[Lane], tasks: Sequence[Task]) -> None:
        self.tasks = tasks
        self.doing = ""
        self._setting = setting
        self._lanes = lanes
        self._unopened = deque(tasks)
        self._open: list[Task] = []
        self._handed_back: deque[_Step] = deque()
        self._foreseen: set[tuple[Task, bool]] = set()
        self._busy = 0
        self._changed = threading.Condition()

    def threads(self, on_exit: Callable[[BaseException | None], None]) -> list[threading.Thread]:
        """The crew's threads, not yet started. Each calls `on_exit` last, with the error that ended it, if any."""

        def serve(lane: Lane) -> None:
            try:
                self._serve(lane)
            except StoppedError:
                on_exit(None)
            except BaseException as error:
                on_exit(error)
            else:
                on_exit(None)

        lanes = [lane for lane in self._lanes for _ in range(lane.depth)]
        return [threading.Thread(target=serve, args=(lane,), name="tiletune-study", daemon=True) for lane in lanes]

    def wake(self) -> None:
        """Makes waiting threads notice that the study has been halted."""
        with self._changed:
            self._changed.notify_all()

    def conclude(self) -> None:
        with self._changed:
            for task in self._open:
                task.conclude()

    def _serve(self, lane: Lane) -> None:
        while step := self._next(lane):
            try:
                self._perform(lane, step)
            except DeviceError as error:
                if self._setting.halted.is_set():
                    return
                self._hand_over(lane, step, error)

    def _perform(self, lane: Lane, step: _Step) -> None:
        if step.job and step.proposed:
            lane.bench.look_ahead(replace(step.job, configs=tuple(step.proposed)))
        for task, builds in step.foreseen:
            lane.bench.look_ahead(task.foresee(builds))
        if step.job is None:
            step.task.open(lane.bench)
        else:
            measurements = lane.bench.measure(step.job)
            fingerprints = lane.bench.fingerprints(step.job)
        with self._changed:
            if step.job is None:
                self._open.append(step.task)
                lane.opening = False
            else:
                step.task.deliver(step.job, measurements, fingerprints)
            self._busy -= 1
            self._changed.notify_all()

    def _hand_over(self, lane: Lane, step: _Step, error: DeviceError) -> None:
        with self._changed:
            self._busy -= 1
            if step.job is None:
                self._unopened.appendleft(step.task)
            else:
                self._handed_back.append(_Step(step.task, step.job))
            already_known, lane.lost = lane.lost, True
            self._changed.notify_all()
            if all(other.lost for other in self._lanes):
                raise error
            if not already_known:
                self._setting.report(Notice(f"{lane.bench.info.id} was lost, and the others take its work. {error}"))

    def _next(self, lane: Lane) -> _Step | None:
        with self._changed:
            while not (lane.lost or self._setting.halted.is_set()):
                if step := self._find(lane):
                    self._busy += 1
                    self._describe(step)
                    return step
                if not self._busy:
                    self._changed.notify_all()
                    break
                self._changed.wait()
            return None

    def _find(self, lane: Lane) -> _Step | None:
        if lane.opening:
            return None
        if self._handed_back:
            return self._handed_back.popleft()
        if lane.task and (step := self._continue(lane, lane.task)):
            return step
        # A lost device's queue must not wait for the last problem to be opened.
        if step := self._steal(lane, [other for other in self._lanes if other.lost]):
            return step
        if self._unopened:
            return self._begin(lane)
        for task in self._open:
            if step := self._continue(lane, task):
                return step
        return self._steal(lane, self._lanes)

    def _begin(self, lane: Lane) -> _Step:
        lane.task, lane.opening = self._unopened.popleft(), True
        return _Step(lane.task, foreseen=[(lane.task, False)])

    def _continue(self, lane: Lane, task: Task) -> _Step | None:
        """The next step of `task` for a lane whose queue is empty, or holds that task's configs."""
        while True:
            proposed = task.propose(len(lane.queue), lane.cores)
            lane.queue.extend(proposed)
            if not lane.queue:
                job = task.round()
                return _Step(task, job, job.configs, self._upcoming(task)) if job else None
            lane.task = task
            if job := task.screening([lane.queue.popleft()]):
                return _Step(task, job, proposed, self._upcoming(task))

    def _upcoming(self, current: Task) -> list[tuple[Task, bool]]:
        """The next problems' references, and the very next one's builds once `current` has queued all of its own."""
        if len(self._lanes) > 1:
            # Which device will get them is not known.
            return []
        coming = list(itertools.islice(self._unopened, _PROBLEMS_AHEAD))
        wanted = [(task, True) for task in coming[:1] if not current.proposing] + [(task, False) for task in coming]
        news = [item for item in wanted if item not in self._foreseen]
        self._foreseen.update(news)
        return news

    def _steal(self, lane: Lane, victims: Sequence[Lane]) -> _Step | None:
        victim = max(victims, key=lambda other: len(other.queue), default=None)
        if victim is None or victim.task is None or not victim.queue:
            return None
        count = len(victim.queue) if victim.lost else (len(victim.queue) + 1) // 2
        lane.task = victim.task
        lane.queue.extend(victim.queue.pop() for _ in range(count))
        return self._continue(lane, lane.task) or self._find(lane)

    def _describe(self, step: _Step) -> None:
        label = step.task.problem.label()
        if step.job is not None:
            self.doing = f"Searching {label}" if step.job.brief else f"Timing {label}"
        else:
            self.doing = f"Preparing {label}"
