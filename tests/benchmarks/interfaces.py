"""Files, the command line and small calls, each beside a yardstick."""

import argparse
import lzma
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import sparsom
from harness import best_time, print_header, print_row
from sklearn.datasets import load_svmlight_file
from sparsom import SOM, SOMClassifier
from sparsom.io import read


def compare(what, ours, yardstick, theirs, repeats=3):
    mine, other = best_time(ours, repeats)[1], best_time(theirs, repeats)[1]
    print_row(what, f"{1000 * mine:.4g}", yardstick, f"{1000 * other:.4g}", f"{other / mine:.3g}x")


def python(*arguments):
    return lambda: subprocess.run(
        [sys.executable, *map(str, arguments)], check=True, capture_output=True
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds mnist and news20 as NAME.train.svm.xz")
    folder = parser.parse_args().folder
    print_header("call", "ms", "yardstick", "ms", "yardstick over call")
    with tempfile.TemporaryDirectory() as scratch:
        path, model = Path(scratch, "data.svm"), Path(scratch, "model")
        for name in ("mnist", "news20"):
            path.write_bytes(lzma.decompress((folder / f"{name}.train.svm.xz").read_bytes()))
            assert (load_svmlight_file(path)[0] != read(path).X).nnz == 0
            compare(
                f"read {name}",
                partial(read, path),
                "scikit-learn",
                partial(load_svmlight_file, path),
            )
        compare(
            "sparsom --help",
            python("-m", "sparsom", "--help"),
            "import numpy",
            python("-c", "import numpy"),
        )

        data = read(path, dtype="float32")
        X, one, som = data.X, data.X[:1], SOM((30, 40), random_state=0)
        fit = partial(som.fit, X)
        compare(
            "sparsom fit",
            python("-m", "sparsom", "fit", path, "-o", model, "--shape", "30x40"),
            "fit",
            fit,
            1,
        )
        classifier = SOMClassifier((30, 40), random_state=0).fit(X, data.labels)
        for method in (
            som.quantization_error,
            som.topographic_error,
            som.transform,
            classifier.predict_proba,
        ):
            compare(method.__name__, partial(method, X), "predict", partial(som.predict, X))
        weights = np.ascontiguousarray(som.used_codebook_.T)
        compare("predict one row", partial(som.predict, one), "copy of the codebook", weights.copy)
        compare("save", partial(som.save, model), "numpy.save", partial(np.save, path, weights))
        compare("load", partial(sparsom.load, model), "numpy.load", partial(np.load, f"{path}.npy"))
        loaded = partial(sparsom.load(model).predict, X)
        compare("predict after load", loaded, "predict", partial(som.predict, X))
        compare(
            "partial_fit on 100 rows",
            partial(som.partial_fit, X[:100]),
            "copy of the codebook",
            weights.copy,
        )


if __name__ == "__main__":
    main()
