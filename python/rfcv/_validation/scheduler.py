"""Divides a job into units that fit in memory, and runs them here or on a cluster."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any

from rfcv import _core
from rfcv._dask import Cluster
from rfcv._runtime import Progress, progress_bar, thread_count
from rfcv._types import Report
from rfcv._validation.job import FoldResult, Job, Unit
from rfcv._validation.learners import Learner

BATCH_BYTES = 2**28
"""About the most that one unit's predictions may take before they are scored and dropped."""

_MOST_FITS_IN_A_BATCH = 2048


@dataclass(frozen=True)
class RunOptions:
    """A job's threads, progress bar and cluster. None of them changes a result."""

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
    ) -> RunOptions:
        """Without `n_jobs`, it takes the fewest threads that any of the estimators asks for."""
        asked = {learner.n_jobs for learner in learners} if n_jobs is None else {n_jobs}
        n_threads = min(map(thread_count, asked - {None} or {None}))
        return cls(n_threads, progress, description, None if client is None else Cluster(client))


def run_job(job: Job, running: RunOptions) -> Iterator[tuple[int, int, FoldResult]]:
    """Yields (split index, learner index, result). Each learner's splits come in order."""
    job.check()
    cluster = running.cluster
    units = _plan_units(job, 1 if cluster is None else cluster.count_pieces())
    step = "step" if job.unbatched() else "tree"
    with progress_bar(
        running.progress, sum(map(job.steps, units)), running.description, step
    ) as report:
        found = (
            _run_here(job, units, running.n_threads, report)
            if cluster is None
            else cluster.run(job, units, report)
        )
        for unit, rows in zip(units, found, strict=True):
            for split, row in zip(unit.splits, rows, strict=True):
                for index, result in zip(unit.learners, row, strict=True):
                    yield split, index, result


def results_by_learner(job: Job, running: RunOptions) -> list[list[FoldResult]]:
    collected: list[list[FoldResult]] = [[] for _ in job.learners]
    for _, index, result in run_job(job, running):
        collected[index].append(result)
    return collected


def _run_here(
    job: Job, units: list[Unit], n_threads: int, report: Report
) -> Iterator[list[list[FoldResult]]]:
    done = 0

    def report_more(steps: int) -> None:
        if report is not None:
            report(done + steps)

    for unit in units:
        yield job.run(unit, n_threads, report and report_more)
        done += job.steps(unit)
        report_more(0)


def _plan_units(job: Job, n_pieces: int) -> list[Unit]:
    """Divides the job into about `n_pieces` units, or more if memory requires it.

    Large units keep all threads busy. Candidates that can share one growth stay in one unit.
    """
    everywhere = range(len(job.splits))
    n_fits = max(1, min(BATCH_BYTES // _bytes_per_fit(job), _MOST_FITS_IN_A_BATCH))
    # A whole forest is measured and dropped before the next is grown.
    n_fits = 1 if job.request.measures_models else n_fits
    by_columns: dict[bytes, list[int]] = {}
    for index in job.batched:
        by_columns.setdefault(job.specs[index].columns.key(), []).append(index)
    units = []
    for indices in by_columns.values():
        families = _core.growth_families([job.specs[index].params for index in indices])
        groups = [[indices[member] for member in family] for family in families]
        groups = groups if n_pieces > 1 else [list(chain.from_iterable(groups))]
        n_splits = max(1, len(everywhere) * len(groups) // n_pieces)
        for learners in (chunk for group in groups for chunk in _chunks(group, n_fits)):
            batches = _chunks(everywhere, min(n_fits // len(learners), n_splits))
            units += [Unit(splits, tuple(learners)) for splits in batches]
    others = job.unbatched()
    return units + [Unit(split, (index,)) for split in _chunks(everywhere, 1) for index in others]


def _bytes_per_fit(job: Job) -> int:
    request, splits = job.request, job.splits
    n_train, n_test = int(splits.n_train.max()), int(splits.n_test.max())
    passes = request.train + (request.diagnostics or request.test_is_out_of_bag)
    per_row = 8 * (len(job.data.target.outputs or ()) or 1)
    # The lists of rows are per split, so several learners share them.
    return per_row * (n_test + passes * n_train) + 16 * (n_train + n_test) // len(job.learners) + 1


def _chunks(items: Any, size: int) -> list[Any]:
    return [items[start : start + size] for start in range(0, len(items), size)]
