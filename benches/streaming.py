"""Shows that scoring a Parquet file takes memory that does not grow with the file. Linux only."""

import multiprocessing
import tempfile
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import polars as pl
import rfcv
from harness import Table, duration

CHUNK_ROWS = 1_000_000


def megabytes(field):
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) / 1024


def score(source, sink, with_model):
    """Seconds, peak resident memory, and the peak of that which is not pages of mapped files."""
    model = rfcv.RandomForestClassifier(10, max_depth=6).fit(rfcv.datasets.coin_toss(), "response")
    column = model.predict_expr() if with_model else pl.col("response").alias("prediction")
    allocated, done = [], threading.Event()

    def watch():
        while not done.wait(0.005):
            allocated.append(megabytes("RssAnon"))

    threading.Thread(target=watch, daemon=True).start()
    start = time.perf_counter()
    pl.scan_parquet(source).with_columns(column).sink_parquet(sink)
    done.set()
    return time.perf_counter() - start, megabytes("VmHWM"), max(allocated)


def streaming(sizes=(5_000_000, 20_000_000)):
    """Runs each query in a fresh process, beside one that only copies a column."""
    table = Table(
        "From scan_parquet to sink_parquet",
        *("rows", "file", "query", "time", "peak resident", "less mapped files"),
    )
    chunk = rfcv.datasets.coin_toss(CHUNK_ROWS, random_state=1).lazy()
    spawn = multiprocessing.get_context("spawn")
    with (
        tempfile.TemporaryDirectory() as directory,
        ProcessPoolExecutor(1, spawn, max_tasks_per_child=1) as pool,
    ):
        source, sink = Path(directory, "new.parquet"), Path(directory, "scored.parquet")
        for n_rows in sizes:
            pl.concat([chunk] * (n_rows // CHUNK_ROWS)).sink_parquet(source)
            for query, with_model in [("predict_expr", True), ("polars alone", False)]:
                seconds, *memory = pool.submit(score, source, sink, with_model).result()
                assert (
                    pl.scan_parquet(sink).select(pl.count("prediction")).collect().item() == n_rows
                )
                table.row(
                    f"{n_rows:,}",
                    f"{source.stat().st_size / 2**20:.0f} MB",
                    query,
                    duration(seconds),
                    *(f"{amount:.0f} MB" for amount in memory),
                )
    table.show()
