"""What the command line makes of real files, given no more than the target and the count."""

import argparse
import io
import lzma
import subprocess
import sys
import tarfile
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from harness import print_header, print_row
from sklearn import datasets
from sklearn.metrics import adjusted_rand_score
from sparsom.io import read

GATED_MARKERS = ["CD8", "TCRyd", "TCRb", "NK1/1", "CD4", "CD19", "CD3"]


def sparsom(*arguments):
    command = [sys.executable, "-m", "sparsom", *map(str, arguments)]
    return subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout


def answers(*arguments):
    return pd.read_csv(io.BytesIO(sparsom(*arguments)))


def agreement(work, path, truth, *options):
    """The adjusted Rand index of the clusters, over the rows that have a true class."""
    sparsom("fit", path, "-o", work / "map.som", *options)
    found = answers("predict", work / "map.som", path, "--clusters", truth.nunique()).cluster
    known = truth.notna().to_numpy()
    return f"{adjusted_rand_score(truth[known], found.fillna(-1)[known]):.3f}"


def tables(folder, work):
    print_header("data", "options", "adjusted Rand index", "with --no-standardize")
    paths = {folder / "tables/penguins.csv": "species"}
    for name in ("wine", "digits"):
        frame = getattr(datasets, f"load_{name}")(as_frame=True).frame
        frame.to_csv(work / f"{name}.csv", index=False)
        paths[work / f"{name}.csv"] = "target"
    for path, label in paths.items():
        truth = pd.read_csv(path)[label]
        scores = agreement(work, path, truth), agreement(work, path, truth, "--no-standardize")
        print_row(path.name, "", *scores)

    path = folder / "files/mouse-cells.fcs"
    others = [name for name in read(path).feature_names if name not in GATED_MARKERS]
    gates = pd.read_csv(folder / "clusters/mouse-cells.csv.xz").label
    options = "--ignore", ",".join(others)
    print_row(path.name, " ".join(options), agreement(work, path, gates, *options), "")
    print()


def adult(folder, work):
    train, test, model = folder / "tables/adult-train.csv.xz", work / "test.csv", work / "adult.som"
    # Only the test file ends its labels in a point.
    published = lzma.decompress((folder / "tables/adult-test.csv.xz").read_bytes())
    test.write_bytes(published.replace(b"K.", b"K"))
    sparsom("fit", train, "-o", model, "--model", "classifier", "--label", 15)
    print(f"adult:\n{sparsom('score', model, test).decode()}")


def posts(folder, work):
    news, model = work / "news", work / "news.som"
    with tarfile.open(folder / "files/20news-bydate.tar.xz") as archive:
        archive.extractall(news, filter="data")
    files = sorted(path for path in news.rglob("*") if path.is_file())
    texts = [path.read_text("latin-1") for path in files]
    table = pd.DataFrame({"group": [path.parent.name for path in files], "post": texts})
    table.to_csv(work / "news.csv", index=False)
    table.to_json(work / "news.jsonl", orient="records", lines=True)
    table.to_parquet(work / "news.parquet")

    for path in (news, work / "news.csv", work / "news.jsonl", work / "news.parquet"):
        print(f"{path.name}:\n{sparsom('fit', path, '-o', model).decode()}")
        rows = answers("predict", model, path, "--clusters", 20).assign(group=table.group)
        print_header("region", "posts", "commonest group", "its share")
        for (_, name), groups in rows.groupby(["cluster", "cluster_name"]).group:
            shares = groups.value_counts(normalize=True)
            print_row(name, len(groups), shares.index[0], f"{shares.iloc[0]:.2f}")
        print()

    train, test = news / "20news-bydate-train", news / "20news-bydate-test"
    sparsom("fit", train, "-o", model, "--model", "classifier")
    print(f"a classifier of the folders:\n{sparsom('score', model, test).decode()}")


def main():
    parts = {part.__name__: part for part in (tables, adult, posts)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds clusters/, tables/ and files/")
    parser.add_argument("--only", choices=parts)
    options = parser.parse_args()
    with TemporaryDirectory() as work:
        for name in [options.only] if options.only else parts:
            parts[name](options.folder, Path(work))


if __name__ == "__main__":
    main()
