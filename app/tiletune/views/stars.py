"""Why a row that reads faster than its problem's winner did not win."""

import numpy as np
from numpy.typing import NDArray

from tiletune.views.names import status_name
from tiletune.views.results import Results
from tiletune.views.wording import counted

# A word for the status, a reason for one row, and a reason for several.
_BARRED = "barred", "This kernel was wrong on another problem, so it wins nowhere.", "were wrong elsewhere"
_BRIEF = (
    "brief",
    "Timed briefly, which may flatter it. Only the finalists' round picks the winner.",
    "were timed briefly",
)
_BEATEN = "beaten", "It lost the finalists' round. The winner's row shows a later, fresh round.", "lost their round"
MARKS = "★", _BARRED[0], _BRIEF[0], _BEATEN[0]


class Stars:
    """`rows` are the winners, unless no row had a rival. It speaks of the rows that there were when it was made."""

    def __init__(self, results: Results) -> None:
        self._results = results
        best, eligible = results.best_by_problem(), np.zeros(len(results), bool)
        eligible[results.eligible()] = True
        winning_us = np.zeros(len(results.problems))
        winning_us[results["problem"][best]] = results["time"][best]
        faster, final = results["time"] < winning_us[results["problem"]], results["final"] > 0
        self._kinds = {
            _BARRED: np.isfinite(results["time"]) & ~eligible,
            _BRIEF: (faster | (results["brief"] > 0)) & eligible & ~final,
            _BEATEN: faster & eligible & final,
        }
        self._faster, self._problems = faster, results["problem"]
        self.rows = set(best.tolist() if len(best) < np.isfinite(results["time"]).sum() else ())

    def status(self, row: int) -> str:
        """With the winner's star, or a word on why this time could not win."""
        name = status_name(self._results.rows[row])
        if row in self.rows:
            return f"{name} ★"
        return f"{name}, {passed[0]}" if (passed := self.passed_over(row)) else name

    def marked(self, mark: str) -> NDArray[np.bool_]:
        """Which rows have this one of the `MARKS` in their status."""
        kinds = {kind[0]: rows for kind, rows in self._kinds.items()}
        return kinds[mark] if mark in kinds else np.isin(np.arange(len(self._faster)), list(self.rows))

    def passed_over(self, row: int) -> tuple[str, str] | None:
        """A word for it, and the reason."""
        return next((kind[:2] for kind, rows in self._kinds.items() if rows[row]), None)

    def note(self, problem: int | None = None) -> str:
        """On the rows that read faster than a star, of one problem or of all."""
        faster = self._faster if problem is None else self._faster & (self._problems == problem)
        reasons = [kind[2] for kind, rows in self._kinds.items() if (rows & faster).any()]
        if (count := int(faster.sum())) == 1:
            return f"1 row that reads faster than ★ {reasons[0].replace('were', 'was').replace('their', 'its')}."
        return f"{counted(count, 'row')} that read faster than ★ {' or '.join(reasons)}." if count else ""
