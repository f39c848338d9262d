"""Reading a CSV into an array, beside pandas: python tests/benchmarks/reading.py"""

import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import polars
from sparsom.io import read

SHAPES = ((1_000_000, 20), (50, 20_000))
#: The separator and the decimal mark.
SPELLINGS = ((",", "."), (";", ","))


def best_of_three(call, *arguments):
    """The least seconds on the clock, and the least on all processors together."""
    times = []
    for _ in range(3):
        clock, processor = time.perf_counter(), time.process_time()
        call(*arguments)
        times.append((time.perf_counter() - clock, time.process_time() - processor))
    return "{:.2f} s ({:.2f} s CPU)".format(*np.min(times, axis=0))


def ours(path):
    return read(path).X


def theirs(path, separator, decimal):
    return pd.read_csv(path, sep=separator, decimal=decimal).to_numpy()


def main():
    print("| table | separator | sparsom | pandas |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "table.csv"
        for shape in SHAPES:
            X = np.random.default_rng(0).normal(size=shape).round(5)
            for separator, decimal in SPELLINGS:
                polars.DataFrame(X).write_csv(
                    path, separator=separator, decimal_comma=decimal == ","
                )
                np.testing.assert_array_equal(ours(path), X)
                times = best_of_three(ours, path), best_of_three(theirs, path, separator, decimal)
                print(f"| {shape[0]:,} x {shape[1]:,} | {separator} | {times[0]} | {times[1]} |")


if __name__ == "__main__":
    main()
