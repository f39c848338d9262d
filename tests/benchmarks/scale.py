"""Hashed columns, growth with rows and units, rows on disk, and a two-process cluster."""

import argparse
import tempfile
import threading
from pathlib import Path

import numpy as np
import psutil
from harness import PROTOCOL, best_time, isolated, measure, print_header, print_row, read_split
from scipy import sparse
from sparsom import SOM


def fit_predict_save(X, folder):
    som = SOM((30, 40), random_state=0, **PROTOCOL)
    calls = (lambda: som.fit(X), lambda: som.predict(X), lambda: som.save(folder / "model"))
    peak = measure(calls[0])[2]
    return [best_time(call)[1] for call in calls] + [
        peak / 1e6,
        (folder / "model").stat().st_size / 1e6,
    ]


def wide(X, folder):
    places = np.random.default_rng(0).choice(2**22, X.shape[1], replace=False).astype(np.int32)
    hashed = sparse.csr_array((X.data.copy(), places[X.indices], X.indptr), (X.shape[0], 2**22))
    hashed.sort_indices()
    print_header("columns", "fit s", "predict s", "save s", "peak MB", "file MB")
    for rows in (X, hashed):
        print_row(
            f"{rows.shape[1]:,}", *(f"{v:.2f}" for v in isolated(2, fit_predict_save, rows, folder))
        )


def growth(name, X):
    def seconds(rows, shape):
        return best_time(lambda: SOM(shape, epochs=5, random_state=0).fit(rows))[1]

    whole = seconds(X, (30, 40))
    print_row(
        name, f"{whole / seconds(X[::10], (30, 40)):.1f}x", f"{whole / seconds(X, (10, 12)):.1f}x"
    )


def repeated(X, times, folder):
    """The rows over and over, in memory-mapped files."""
    arrays = []
    for name in ("data", "indices"):
        with open(folder / name, "wb") as file:
            for _ in range(times):
                getattr(X, name).tofile(file)
        arrays.append(np.memmap(folder / name, getattr(X, name).dtype, "r"))
    starts = np.append(0, np.cumsum(np.tile(np.diff(X.indptr), times))).astype(np.int32)
    return sparse.csr_array((*arrays, starts), (times * X.shape[0], X.shape[1]))


def on_disk(X, folder, in_memory):
    rows, heap, done = repeated(X, 5_000_000 // X.shape[0] + 1, folder), [], threading.Event()
    rows = rows.copy() if in_memory else rows

    def watch():
        while not done.wait(0.02):
            memory = psutil.Process().memory_info()
            heap.append(memory.rss - memory.shared)

    threading.Thread(target=watch).start()
    seconds = measure(lambda: SOM((30, 40), epochs=2, random_state=0).fit(rows))[1]
    done.set()
    return (
        f"{rows.shape[0]:,}",
        f"{8 * rows.nnz / 1e9:.1f}",
        f"{seconds:.1f}",
        f"{max(heap) / 1e9:.2f}",
    )


def on_cluster(workers):
    import dask.array
    from distributed import Client, LocalCluster, wait

    local = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=workers, **local) as cluster, Client(cluster):
        random = dask.array.random.default_rng(0)
        X = random.standard_normal((800_000, 128), chunks=(100_000, -1)).persist()
        wait(X)
        SOM((2, 2), epochs=1).fit(X)  # the workers import sparsom
        som, seconds, _ = measure(lambda: SOM((30, 40), epochs=3, random_state=0).fit(X))
    return som.codebook_, seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds news20.train.* and letter.train.*")
    folder = parser.parse_args().folder
    text, table = (read_split(folder, name)[0][0] for name in ("news20", "letter"))
    with tempfile.TemporaryDirectory() as scratch:
        wide(text, Path(scratch))
        print_header("data", "10x the rows", "10x the units")
        growth("news20", text)
        growth("letter, 20 times over", np.tile(table.toarray(), (20, 1)))
        print_header("where", "rows", "GB", "fit s", "peak heap GB")
        for where in ("memory", "disk"):
            print_row(where, *isolated(2, on_disk, text, Path(scratch), where == "memory"))
    (one, slow), (two, fast) = on_cluster(1), on_cluster(2)
    print(
        f"one worker {slow:.1f} s, two {fast:.1f} s, largest difference {abs(one - two).max():.1g}"
    )


if __name__ == "__main__":
    main()
