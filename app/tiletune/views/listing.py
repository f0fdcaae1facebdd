"""Which rows of the results are listed, and in what order."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tiletune.model.measurement import Measurement
from tiletune.moved import keep_moved_names
from tiletune.tuning.analysis import totals
from tiletune.views.query import meeting, parse_query
from tiletune.views.results import KEY, LEVER, STATUSES, Results, Rows
from tiletune.views.stars import MARKS, Stars
from tiletune.views.wording import counted, figure, ratio, time_text

keep_moved_names(__name__)

SHOWN = {"all": "All results", "best": "Best only", "ok": "Passed", "failed": "Failures"}


class Listing:
    """`text` is a filter. `rows` raises InputError for one that it cannot read."""

    def __init__(self) -> None:
        self.text = ""
        self.shown = "all"
        self.sort_key = ""
        self.descending = False
        self._results: Results | None = None
        # Texts are only ever added, so what is known of the earlier ones is kept.
        self._matches: dict[tuple[str, str], NDArray[np.bool_]] = {}
        self._ranks: dict[str, int] = {}
        self._name_numbers: Rows = np.zeros(0, np.intp)

    def rows(self, results: Results) -> Rows:
        if results is not self._results:
            self._results, self._matches, self._ranks, self._name_numbers = results, {}, {}, np.zeros(0, np.intp)
        keep = np.ones(len(results), bool)
        if self.shown == "best":
            keep[:] = False
            keep[results.best()] = True
        elif self.shown != "all":
            keep = (results["status"] == 0) == (self.shown == "ok")
        conditions, words = parse_query(self.text, results)
        for condition in conditions:
            keep &= meeting(results, condition)
        self._matches = {key: found for key, found in self._matches.items() if key[0] in words}
        for word in words:
            keep &= self._matching(results, word) | (word in MARKS and Stars(results).marked(word))
        rows = np.flatnonzero(keep)
        if not self.sort_key:
            return rows
        values = self._sort_values(results)[rows]
        # Negating keeps the rows with no figure last, in both directions.
        return rows[np.argsort(-values if self.descending else values, kind="stable")]

    def _matching(self, results: Results, word: str) -> NDArray[np.bool_]:
        def among(texts: Sequence[str]) -> NDArray[np.bool_]:
            return np.array([word in text.lower() for text in texts], bool)

        def among_growing(key: str, texts: Sequence[str]) -> NDArray[np.bool_]:
            known = self._matches.get((word, key), np.zeros(0, bool))
            self._matches[word, key] = np.concatenate([known, among(texts[len(known) :])])
            return self._matches[word, key]

        found = {
            "problem": among(results.problem_names()) | (word in results.features().lower()),
            "series": among([results.series_name(number) for number in range(len(results.series))]),
            "status": among(STATUSES),
            "config": among_growing("config", results.config_texts),
            "message": among_growing("message", results.messages.items),
        }
        return np.asarray(np.any([hits[results[key]] for key, hits in found.items()], axis=0))

    def _sort_values(self, results: Results) -> NDArray[Any]:
        if self.sort_key.startswith((LEVER, KEY)):
            if self.sort_key.startswith(LEVER) and self.sort_key.removeprefix(LEVER) not in results.levers:
                return np.zeros(len(results))
            numbers = results.numbers(self.sort_key)
            return results.categories(self.sort_key)[0] if np.isnan(numbers).all() else numbers
        if self.sort_key != "config":
            return results[self.sort_key]
        fresh = results.config_names[len(self._name_numbers) :]
        numbered = np.array([self._ranks.setdefault(name, len(self._ranks)) for name in fresh], np.intp)
        self._name_numbers = np.concatenate([self._name_numbers, numbered])
        ranks = np.argsort([self._ranks[name] for name in sorted(self._ranks)])
        # The narrowest integers sort several times faster.
        return np.asarray(ranks.astype(np.min_scalar_type(-len(ranks) - 1))[self._name_numbers][results["config"]])


def filtered(results: Results, text: str) -> list[Measurement]:
    listing = Listing()
    listing.text = text
    return [results.rows[row] for row in listing.rows(results)]


def totals_line(results: Results) -> str:
    """Counts, and the sums over each problem's best result."""
    failed = int((results["status"] != 0).sum())
    line = counted(len(results), "result") + f", {failed:,} not ok" * bool(failed)
    if results.lacks_reference:
        line += ", only compared with the first config"
    elif not failed:
        line += ", all verified"
    best = results.best_by_problem()
    if not len(best):
        return line
    total = totals([results.rows[row] for row in best], results.workload)
    parts = [time_text(total.time_us)]
    parts.append(f"{figure(total.gbps)} GB/s" if results.metric == "gbps" else f"{figure(total.tflops)} TFLOPS")
    if np.isfinite(shares := results["share"][best]).all():
        parts.append(f"{shares.mean():.0%} of peak on average")
    if total.total_speedup:
        parts.append(f"{ratio(total.total_speedup)} the vendor")
    whose = "Total" if len(best) == len(results) - failed else "Total of the best"
    return f"{line}. {whose}: {', '.join(parts)}{' (simulated)' if total.simulated else ''}."
