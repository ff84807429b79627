"""Prints the tables of docs/performance.md. Run nothing else meanwhile."""

import argparse
import os
import platform
import re
from importlib.metadata import version
from pathlib import Path

from harness import N_THREADS
from rfcv import _core

SMALL = ["credit", "ames"]
MORE = """Default attrition cells Chicago movies hpc_data NCI60 letter soybean Fertility dna wagepan
Caravan email grants CPS1988 concrete Boston mtcars""".split()  # noqa: SIM905
MAIN = [*SMALL, "diamonds", "flights", "friedman", "gauss", "fashion", "wide", *MORE]
# Ten folds of the two others take intelex five minutes.
VALIDATED = [name for name in MAIN if name not in ("gauss", "fashion")]
TUNED = ["credit", "digits", "hpc_data", "concrete", "email", "Boston"]
EXTRA_TREES = [*SMALL, "diamonds", "flights", "friedman", "gauss", "digits", "wide"]
FAMILY = [*SMALL, "diamonds", "flights", "gauss", "cells", "concrete", "Boston"]
LARGE = ["flights", "friedman", "gauss"]
FRAMES = ["credit", "ames", "lending_club", "diamonds", "flights"]
PACKAGES = (
    "scikit-learn scikit-learn-intelex onnxruntime tl2cgen ydf shap catboost lightgbm polars numpy"
)


def sections(quick, only):
    # Not at the top: the processes that measure memory import this file too.
    import accuracy
    import calibration
    import cluster
    import explain
    import extra_trees
    import family
    import forests
    import growth
    import interfaces
    import levels
    import quality
    import settings
    import significance
    import streaming
    import validation
    from workloads import TEXTS, load

    def tables(names):
        return [load(name) for name in only or (SMALL if quick else names)]

    n_rows = 1_000_000 if quick else 10_000_000
    return {
        "forests": lambda: forests.fit_and_predict(tables(MAIN)),
        "extra-trees": lambda: extra_trees.extra_trees(tables(EXTRA_TREES)),
        "family": lambda: family.forest_family(tables(FAMILY)),
        "sparse": lambda: growth.sparse_text(tables(list(TEXTS))),
        "compiled": lambda: forests.compiled_peer(
            tables(["Default", "Caravan", "concrete", "wide"])
        ),
        "awkward": settings.awkward_cases,
        "others": lambda: forests.other_peers(tables([*SMALL, "diamonds", "wide"])),
        "settings": lambda: settings.other_settings(
            tables([*SMALL, "diamonds", "flights", "gauss"])
        ),
        "quality": lambda: quality.quality(
            tables(["penguins", *FRAMES, "digits"]), 1 if quick else 3
        ),
        "accuracy": accuracy.small_tables,
        "accuracy-large": accuracy.large_tables,
        "levels": lambda: levels.levels(1 if quick else 3),
        "calibration": lambda: calibration.calibration(1 if quick else 3),
        "validation": lambda: validation.cross_validation(tables(VALIDATED)),
        "tuning": lambda: validation.grid_search(tables(TUNED)),
        "metrics": lambda: validation.splitters_and_metrics(n_rows),
        "interfaces": lambda: interfaces.overheads(tables([*FRAMES, "gauss"])),
        "threads": lambda: interfaces.threads(tables(LARGE)),
        "one-tree": lambda: interfaces.threads_in_one_tree(1_000_000),
        "models": lambda: interfaces.other_models(tables([*SMALL, "diamonds"])),
        "import": interfaces.import_time,
        "memory": lambda: growth.peak_memory(tables(LARGE)),
        "growth": lambda: growth.scaling(n_rows),
        "streaming": streaming.streaming,
        "explain": explain.explain,
        "significance": significance.significance,
        "cluster": cluster.cluster_overhead,
    }


def processor():
    details = Path("/proc/cpuinfo")
    name = re.search(r"model name\s*: (.*)", details.read_text()) if details.exists() else None
    return name[1] if name else platform.processor()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", help=" ".join(sections(False, None)))
    parser.add_argument("--quick", action="store_true", help="a few sections, on small tables")
    parser.add_argument("--tables", nargs="+", help="workloads in place of each section's own")
    arguments = parser.parse_args()
    available = sections(arguments.quick, arguments.tables)
    default = ["forests", "validation", "interfaces"] if arguments.quick else available
    if unknown := set(arguments.sections) - set(available):
        parser.error(f"no such section: {', '.join(unknown)}")
    level = _core.instruction_levels()[0]
    print(f"{processor()}, {level}, {N_THREADS} threads of {os.cpu_count()}.")
    print(f"rfcv {_core.__version__}", end=", ")
    print(", ".join(f"{name} {version(name)}" for name in PACKAGES.split()))
    for name in arguments.sections or default:
        available[name]()


if __name__ == "__main__":
    main()
