"""Times contenders in turn, and prints tables."""

import statistics
import time
from dataclasses import dataclass

N_THREADS = 2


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


def times(ratio):
    return f"{ratio:.1f}×"  # noqa: RUF001


class Table:
    """A Markdown table, printed a row at a time."""

    def __init__(self, title, *columns):
        print(f"\n### {title}\n")
        self._ratios = []
        self.row(*columns)
        self.row(*["---"] * len(columns))

    def row(self, *cells):
        print("|", " | ".join(map(str, cells)), "|", flush=True)

    def ratio(self, peer_seconds, own_seconds):
        """Formats a speed-up, and counts it towards the summary."""
        self._ratios.append(peer_seconds / own_seconds)
        return times(self._ratios[-1])

    def summarise(self):
        mean, lowest = statistics.geometric_mean(self._ratios), min(self._ratios)
        print(f"\nGeometric mean {times(mean)}, lowest {times(lowest)}.", flush=True)
