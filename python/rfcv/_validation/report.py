"""The figures of a validation's report, and how they are spelled."""

from typing import NamedTuple

import polars as pl

from rfcv._display import counted, number_format
from rfcv._splitting.plan import Plan


class MetricSummary(NamedTuple):
    """One metric over all folds: a row of `CVResult.summary`."""

    metric: str
    mean: float | None
    std: float | None
    ci_low: float | None
    ci_high: float | None
    pooled: float | None
    oob: float | None
    train: float | None
    gap: float | None
    baseline: float | None

    def printed(self) -> dict[str, float | None]:
        """The figures that a report shows side by side, by their headings."""
        margin = None if self.ci_high is None or self.mean is None else self.ci_high - self.mean
        return {
            "held-out": self.mean,
            "+/- 95%": margin,
            "pooled": self.pooled,
            "out-of-bag": self.oob,
            "training": self.train,
            "gap": self.gap,
            "baseline": self.baseline,
        }


def spell_times(times: pl.Series) -> list[str]:
    if isinstance(times.dtype, pl.Datetime):
        times = times.dt.to_string("%F %T%.f" + " %Z" * bool(times.dtype.time_zone))
    return list(map("{:.10g}".format if times.dtype.is_float() else str, times))


def figure_cells(
    rows: dict[str, dict[str, float | None]], pooled: bool, corner: str = "", alike: bool = False
) -> list[list[str]]:
    """A table of figures by heading. Rows that are `alike` share one format of numbers."""
    headings = [heading for heading in next(iter(rows.values())) if pooled or heading != "pooled"]
    cells = [[corner, *headings]]
    for label, figures in rows.items():
        together = rows.values() if alike else [figures]
        spell = number_format(each[heading] for each in together for heading in headings)
        cells.append([label, *(spell(figures[heading]) for heading in headings)])
    return cells


def describe_plan(plan: Plan) -> str:
    """The splits in words, such as "5 folds of 344 rows"."""
    n_rows = counted(int((plan.n_train + plan.n_test).max()), "row")
    if plan.is_leave_one_out:
        return f"leave-one-out on {n_rows}"
    if plan.is_time:
        return f"{counted(len(plan), 'time split')} of {n_rows}"
    if len(plan) == plan.n_repeats:
        return f"{counted(len(plan), 'split')} of {n_rows}"
    repeats = f" in {plan.n_repeats:,} repeats" if plan.n_repeats > 1 else ""
    return f"{len(plan):,} folds{repeats} of {n_rows}"
