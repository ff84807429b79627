"""Cuts a job into units that fit in memory, and runs them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from rfcv._running import Progress, progress_bar, thread_count
from rfcv._validation._job import Job, Result, Unit
from rfcv._validation._learner import Learner

BATCH_BYTES = 2**28
"""About the most that one unit's predictions may take before they are scored and dropped."""

_MOST_FITS_IN_A_BATCH = 2048
# Learners that differ only in these share one growth, if they are in one unit.
_SHARED = ("n_estimators", "max_depth", "min_samples_split", "cp", "ccp_alpha")


@dataclass(frozen=True)
class Running:
    """Where and how visibly a job runs. None of it changes a result."""

    n_threads: int
    progress: Progress = False
    description: str = "Validating"

    @classmethod
    def of(
        cls, learners: Iterable[Learner], n_jobs: int | None, progress: Progress, description: str
    ) -> Running:
        """Without `n_jobs`, it takes the fewest threads that any of the estimators asks for."""
        asked = {learner.n_jobs for learner in learners} if n_jobs is None else {n_jobs}
        return cls(min(map(thread_count, asked - {None} or {None})), progress, description)


def results(job: Job, running: Running) -> Iterator[tuple[int, int, Result]]:
    """Each split's place, each learner's place and their result; a learner's splits in order."""
    job.check()
    units = cut(job)
    total = sum(map(job.steps, units))
    name = "tree" if len(job.plain) == len(job.learners) else "step"
    with progress_bar(running.progress, total, running.description, name) as report:
        for unit, rows in zip(units, _run_here(job, units, running, report), strict=True):
            for split, row in zip(unit.splits, rows, strict=True):
                for place, result in zip(unit.learners, row, strict=True):
                    yield split, place, result


def results_by_learner(job: Job, running: Running) -> list[list[Result]]:
    collected: list[list[Result]] = [[] for _ in job.learners]
    for _, place, result in results(job, running):
        collected[place].append(result)
    return collected


def _run_here(
    job: Job, units: list[Unit], running: Running, report: Callable[[int], None] | None
) -> Iterator[list[list[Result]]]:
    done = 0

    def report_more(steps: int) -> None:
        if report is not None:
            report(done + steps)

    for unit in units:
        yield job.run(unit, running.n_threads, report and report_more)
        done += job.steps(unit)
        report_more(0)


def cut(job: Job) -> list[Unit]:
    """Units that are as large as memory allows, so that all threads stay busy."""
    everywhere = range(len(job.splits))
    n_fits = max(1, min(BATCH_BYTES // _bytes_per_fit(job), _MOST_FITS_IN_A_BATCH))
    units = []
    for families in _families(job):
        for places in _chunks([place for family in families for place in family], n_fits):
            batches = _chunks(everywhere, n_fits // len(places))
            units += [Unit(splits, tuple(places)) for splits in batches]
    others = [place for place in range(len(job.learners)) if place not in job.plain]
    return units + [Unit(split, (place,)) for split in _chunks(everywhere, 1) for place in others]


def _families(job: Job) -> list[list[list[int]]]:
    """The plain learners by their choice of columns, and then by the growth that they share."""
    found: dict[bytes, dict[str, list[int]]] = {}
    for place, (learner, params) in job.plain.items():
        _, settings = params.__getnewargs_ex__()
        family = repr([value for name, value in settings.items() if name not in _SHARED])
        found.setdefault(learner.columns_key, {}).setdefault(family, []).append(place)
    return [list(families.values()) for families in found.values()]


def _bytes_per_fit(job: Job) -> int:
    request, splits = job.request, job.splits
    n_train, n_test = int(splits.n_train.max()), int(splits.n_test.max())
    passes = request.train + (request.diagnostics or request.test_is_out_of_bag)
    per_row = 8 * (job.data.target.n_classes or 1)
    # The lists of rows are per split, so several learners share them.
    return per_row * (n_test + passes * n_train) + 16 * (n_train + n_test) // len(job.learners) + 1


def _chunks(items: Any, size: int) -> list[Any]:
    return [items[start : start + size] for start in range(0, len(items), size)]
