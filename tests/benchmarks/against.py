"""The speed matrix, beside another installation of sparsom such as the last release.

Each installation runs in a process of its own, and the two take turns on every cell.
"""

import argparse
import json
import re
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

from harness import PROTOCOL, best_time, print_header, print_row, quantization_error
from matrix import BATCH, ONLINE, PAPER, PREDICT, data_sets
from sparsom import SOM

CELLS = [
    *[("batch", *cell) for cell in BATCH],
    *[("online", *cell) for cell in ONLINE],
    *[("predict", name, PAPER, "f4") for name in PREDICT],
]
TURNS = 4


def serve(folder):
    """Answers each cell's number with its best time and its quantization error."""
    sets, prepared = data_sets(folder), {}
    for line in sys.stdin:
        job, name, shape, dtype = cell = CELLS[int(line)]
        if cell not in prepared:
            X = sets[name].astype(dtype)
            if job == "predict":
                som = SOM(shape, epochs=5, random_state=0).fit(X)
            else:
                settings = PROTOCOL | {"radius": (shape[0] / 2, 0.5), "algorithm": job}
                if not hasattr(X, "nnz"):
                    settings["radius_decay"] = "exponential"
                som = SOM(shape, random_state=0, **settings).fit(X)
            error = quantization_error(X[:: X.shape[0] // 2000 + 1], som.codebook_)
            prepared = {cell: (partial(som.predict if job == "predict" else som.fit, X), error)}
        call, error = prepared[cell]
        time.sleep(0.1)  # lets the other process's threads stop spinning
        print(json.dumps([best_time(call, 300, budget=0.25)[1], error]), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds NAME.train.svm.xz")
    parser.add_argument("python", help="the other installation's interpreter")
    parser.add_argument("--only", default="", help="a pattern for the job and the data")
    options = parser.parse_args()
    if options.python == "serve":
        return serve(options.folder)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    servers = [
        subprocess.Popen([python, __file__, options.folder, "serve"], **pipes)
        for python in (sys.executable, options.python)
    ]

    def ask(server, number):
        print(number, file=server.stdin)
        return json.loads(server.stdout.readline())

    print_header("job", "data", "map", "type", "s", "other s", "time over other's", "error over it")
    for number, (job, name, shape, dtype) in enumerate(CELLS):
        if re.search(options.only, f"{job} {name}"):
            turns = [[ask(server, number) for server in servers] for _ in range(TURNS)]
            (ours, error), (theirs, their_error) = map(min, zip(*turns, strict=True))
            figures = (f"{ours:.3g}", f"{theirs:.3g}", f"{ours / theirs:.2f}")
            print_row(job, name, shape, dtype, *figures, f"{error / their_error:.3f}")
    for server in servers:
        server.communicate()
    return None


if __name__ == "__main__":
    main()
