"""On 128 x 128 units: exact predict beside another installation, and the fit beside k-means."""

import argparse
import pickle
import subprocess
import sys
import time
from pathlib import Path

from harness import best_time, print_header, print_row, quantization_error, read_split

SHAPE = (128, 128)
#: A release without coarse_to_fine takes minutes an epoch, and searches as fast after two.
FEW_EPOCHS = {"epochs": 2, "radius": (3, 1.5), "init": "samples"}


def predict_times(folder, name):
    """On a loaded map: the first call, which prepares its search, and the best later one."""
    from sparsom import SOM

    (X, _), (held_out, _) = read_split(folder, name)
    settings = {} if "coarse_to_fine" in SOM().get_params() else FEW_EPOCHS
    som = SOM(SHAPE, random_state=0, **settings).fit(X)
    if name == "mnist":  # the first release's map of text is too large to copy
        som = pickle.loads(pickle.dumps(som))
    started = time.perf_counter()
    som.predict(held_out)
    return time.perf_counter() - started, best_time(lambda: som.predict(held_out))[1]


def beside_k_means(folder):
    from sparsom import SOM
    from superkmeans import SuperKMeans

    X, held_out = (part.toarray() for part, _ in read_split(folder, "mnist"))
    size = SHAPE[0] * SHAPE[1], X.shape[1]
    contenders = {
        "sparsom": lambda: SOM(SHAPE, random_state=0).fit(X).codebook_,
        "SuperKMeans, hierarchical": lambda: SuperKMeans(*size, hierarchical=True).train(X),
        "SuperKMeans, flat": lambda: SuperKMeans(*size, hierarchical=False).train(X),
    }
    print_header("mnist", "s", "held-out error")
    for name, train in contenders.items():
        centers, seconds = best_time(train, 2, budget=3)
        print_row(name, f"{seconds:.2f}", f"{quantization_error(held_out[:2000], centers):.3f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="with NAME.train.* and NAME.test.* as LIBSVM")
    parser.add_argument("--other", help="the Python of another installation")
    parser.add_argument("--k-means", action="store_true", help="needs superkmeans")
    parser.add_argument("--serve", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.serve:
        print(*predict_times(options.folder, options.serve))
    if options.other:
        print_header("data", "first call: ours, other", "ratio", "later: ours, other", "ratio")
        for name in ("mnist", "news20"):
            commands = (
                [python, __file__, options.folder, "--serve", name]
                for python in (sys.executable, options.other)
            )
            ours, other = (map(float, subprocess.check_output(line).split()) for line in commands)
            cells = [
                (f"{a:.3f}, {b:.3f}", f"{b / a:.1f}x") for a, b in zip(ours, other, strict=True)
            ]
            print_row(name, *cells[0], *cells[1])
    if options.k_means:
        beside_k_means(options.folder)


if __name__ == "__main__":
    main()
