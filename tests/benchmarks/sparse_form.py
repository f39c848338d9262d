"""What a default batch map of text costs in memory, on disk and once loaded."""

import argparse
import tempfile
from pathlib import Path

import sparsom
from harness import best_time, isolated, measure, print_header, print_row, read_split


def fit_and_save(folder, shape, path):
    X = read_split(folder, "news20")[0][0]
    som = sparsom.SOM(shape, random_state=0)
    _, seconds, peak = measure(lambda: som.fit(X))
    som.save(path)
    loaded = sparsom.load(path)
    assert (loaded.predict(X) == som.labels_).all()
    turns = [[best_time(lambda m=m: m.predict(X))[1] for m in (som, loaded)] for _ in range(3)]
    fresh, later = map(min, zip(*turns, strict=True))
    return seconds, peak, fresh, later


def load_and_predict(folder, path):
    row, load = read_split(folder, "news20")[0][0][:1], sparsom.load
    sparsom.SOM  # noqa: B018  (imports are not timed)
    return best_time(lambda: load(path).predict(row))[1]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds news20.train.svm.xz")
    folder = parser.parse_args().folder
    names = (
        "fit s",
        "peak MB",
        "file MB",
        "predict ms",
        "loaded over fresh",
        "load and one row ms",
    )
    print_header("map", *names)
    for shape in ((30, 40), (80, 100)):
        with tempfile.TemporaryDirectory() as scratch:
            path = Path(scratch) / "model"
            seconds, peak, fresh, later = isolated(2, fit_and_save, folder, shape, path)
            first = isolated(2, load_and_predict, folder, path)
            sizes = (f"{peak / 1e6:.0f}", f"{path.stat().st_size / 1e6:.1f}")
            times = (f"{1e3 * fresh:.0f}", f"{later / fresh:.2f}x", f"{1e3 * first:.0f}")
            print_row("{} x {}".format(*shape), f"{seconds:.1f}", *sizes, *times)


if __name__ == "__main__":
    main()
