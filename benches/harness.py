"""Times contenders in turn, and prints tables."""

import statistics
import time
from dataclasses import dataclass

N_THREADS = 2

# No change to the code is tried on these workloads, so they show what others can expect.
SET_ASIDE = {
    *["attrition", "cells", "Chicago", "movies", "soybean", "wagepan", "email", "Boston", "mtcars"],
    *["reviews", "reviews, word pairs"],
}


@dataclass(frozen=True)
class Timing:
    seconds: float
    result: object


def race(contenders, budget=1.0, max_rounds=200):
    """The best time and last result of each of `{name: callable}`.

    They run in turn, so that a noisy spell hits all alike. Each is repeated until it has used
    `budget` seconds.
    """
    spent = dict.fromkeys(contenders, 0.0)
    timings = {}
    for _ in range(max_rounds):
        for name in [name for name in contenders if spent[name] < budget]:
            start = time.perf_counter()
            result = contenders[name]()
            seconds = time.perf_counter() - start
            spent[name] += seconds
            best = min(seconds, timings[name].seconds) if name in timings else seconds
            timings[name] = Timing(best, result)
    return timings


def duration(seconds):
    for unit, scale in [("s", 1), ("ms", 1e3)]:
        if seconds * scale >= 1:
            return f"{seconds * scale:.3g} {unit}"
    return f"{seconds * 1e6:.3g} µs"


def times(ratio, digits=1):
    return f"{ratio:.{digits}f}×"


class Table:
    """A Markdown table. A dagger marks the row of a workload that is set aside."""

    def __init__(self, title, *columns):
        self._lines, self._ratios, self._set_aside = [f"\n### {title}\n"], [], []
        self._n_listed = 0
        self.row(*columns)
        self.row(*["---"] * len(columns))

    def row(self, name, *cells):
        if name in SET_ASIDE:
            name += " †"
            self._set_aside += self._ratios[self._n_listed :]
        self._n_listed = len(self._ratios)
        self._lines.append(f"| {' | '.join(map(str, [name, *cells]))} |")

    def ratio(self, peer, own):
        """Formats how many times less rfcv takes, and counts that towards the summary."""
        self._ratios.append(peer / own)
        return times(self._ratios[-1])

    def show(self):
        print(*self._lines, sep="\n", flush=True)
        if self._ratios:
            apart = f" Set aside (†): {_summary(self._set_aside)}." if self._set_aside else ""
            print(f"\nGeometric mean {_summary(self._ratios)}.{apart}", flush=True)


def _summary(ratios):
    return f"{times(statistics.geometric_mean(ratios))}, lowest {times(min(ratios))}"
