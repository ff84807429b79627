"""Cuts a job into units that fit in memory, and runs them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, takewhile
from typing import Any

from rfcv import _core
from rfcv._cluster import PIECES_PER_WORKER, Cluster
from rfcv._models import Problem, ranges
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
    cluster: Cluster | None = None

    @classmethod
    def of(
        cls,
        learners: Iterable[Learner],
        n_jobs: int | None,
        progress: Progress,
        description: str,
        client: Any = None,
    ) -> Running:
        """Without `n_jobs`, it takes the fewest threads that any of the estimators asks for."""
        asked = {learner.n_jobs for learner in learners} if n_jobs is None else {n_jobs}
        n_threads = min(map(thread_count, asked - {None} or {None}))
        return cls(n_threads, progress, description, None if client is None else Cluster(client))


def results(job: Job, running: Running) -> Iterator[tuple[int, int, Result]]:
    """Each split's place, each learner's place and their result; a learner's splits in order."""
    job.check()
    cluster = running.cluster
    units = cut(job, 1 if cluster is None else cluster.count_pieces())
    total = sum(map(job.steps, units))
    name = "tree" if len(job.plain) == len(job.learners) else "step"
    with progress_bar(running.progress, total, running.description, name) as report:
        if cluster is None:
            found = _run_here(job, units, running.n_threads, report)
        else:
            found = _run_on(cluster, job, units, report)
        for unit, rows in zip(units, found, strict=True):
            for split, row in zip(unit.splits, rows, strict=True):
                for place, result in zip(unit.learners, row, strict=True):
                    yield split, place, result


def results_by_learner(job: Job, running: Running) -> list[list[Result]]:
    collected: list[list[Result]] = [[] for _ in job.learners]
    for _, place, result in results(job, running):
        collected[place].append(result)
    return collected


def _run_here(
    job: Job, units: list[Unit], n_threads: int, report: Callable[[int], None] | None
) -> Iterator[list[list[Result]]]:
    done = 0

    def report_more(steps: int) -> None:
        if report is not None:
            report(done + steps)

    for unit in units:
        yield job.run(unit, n_threads, report and report_more)
        done += job.steps(unit)
        report_more(0)


def _run_on(
    cluster: Cluster, job: Job, units: list[Unit], report: Callable[[int], None] | None
) -> Iterator[list[list[Result]]]:
    shared = cluster.share(job.on(None)), cluster.share(job.problem)
    # A last round that would leave half the workers idle is cut again, into ranges of trees.
    # Short of that, sending the trees to one worker to be scored costs more than it saves.
    n_workers = cluster.count_workers()
    n_odd = len(units) % n_workers
    if len(units) >= PIECES_PER_WORKER * n_workers or 2 * n_odd > n_workers:
        n_odd = 0
    n_cut = sum(1 for _ in takewhile(lambda unit: _is_one_forest(job, unit), units[:n_odd]))
    n_parts = n_workers // max(n_cut, 1)
    parts = [(unit, trees) for unit in units[:n_cut] for trees in ranges(job.steps(unit), n_parts)]
    grown: dict[Unit, list[Any]] = {unit: [] for unit in units[:n_cut]}
    for (unit, _), future in zip(
        parts, cluster.submit(_grow_range, [(*shared, *part) for part in parts]), strict=True
    ):
        grown[unit].append(future)
    futures = cluster.submit(_finish_unit, [(*shared, *each) for each in grown.items()])
    futures += cluster.submit(_run_unit, [(*shared, unit) for unit in units[n_cut:]])
    return cluster.results(futures, list(map(job.steps, units)), report)


def _is_one_forest(job: Job, unit: Unit) -> bool:
    return len(unit.splits) == len(unit.learners) == 1 and job.steps(unit) > 1


def _run_unit(job: Job, problem: Problem, unit: Unit, n_threads: int, report: Any) -> Any:
    return job.on(problem).run(unit, n_threads, report)


def _grow_range(
    job: Job, problem: Problem, unit: Unit, trees: tuple[int, int], n_threads: int, report: Any
) -> _core.Forest:
    return job.growth(unit).grow(problem, trees, n_threads, report)


def _finish_unit(
    job: Job, problem: Problem, unit: Unit, parts: list[_core.Forest], n_threads: int, _: Any
) -> Any:
    return job.on(problem).finish(unit, _core.Forest.concat(parts), n_threads)


def cut(job: Job, n_pieces: int) -> list[Unit]:
    """Units as large as memory allows, so that all threads stay busy, yet about `n_pieces`."""
    everywhere = range(len(job.splits))
    n_fits = max(1, min(BATCH_BYTES // _bytes_per_fit(job), _MOST_FITS_IN_A_BATCH))
    units = []
    for families in _families(job):
        groups = families if n_pieces > 1 else [list(chain.from_iterable(families))]
        n_splits = max(1, len(everywhere) * len(groups) // n_pieces)
        for places in (chunk for group in groups for chunk in _chunks(group, n_fits)):
            batches = _chunks(everywhere, min(n_fits // len(places), n_splits))
            units += [Unit(splits, tuple(places)) for splits in batches]
    others = [place for place in range(len(job.learners)) if place not in job.plain]
    return units + [Unit(split, (place,)) for split in _chunks(everywhere, 1) for place in others]


def _families(job: Job) -> list[list[list[int]]]:
    """The plain learners by their choice of columns, and then by the growth that they share."""
    found: dict[bytes, dict[str, list[int]]] = {}
    for place, (learner, params) in job.plain.items():
        _, settings = params.__getnewargs_ex__()
        family = repr([value for name, value in settings.items() if name not in _SHARED])
        found.setdefault(learner.columns.key(), {}).setdefault(family, []).append(place)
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
