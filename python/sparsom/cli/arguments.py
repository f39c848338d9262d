"""The commands and their options. An option that is not given is absent, so defaults live once."""

import argparse
import re
import sys
from typing import Any, NoReturn

EXAMPLES = {
    "demo": ("map handwritten digits and write a page; needs no file", "demo"),
    "fit": (
        "train a model on a table, a matrix or a folder of text",
        "fit articles/ -o articles.som",
        "fit papers.csv -o papers.som --text abstract --shape 40x60 --grid hex",
        "fit penguins.csv -o penguins.som --weight 'bill_*=2' --ignore year",
        "fit train.svm -o digits.som --model classifier",
        "fit cars.csv -o cars.som --model regressor --label mpg",
        "fit abstracts.txt -o topics.som --model rank --clusters auto",
    ),
    "predict": (
        "write each row's unit, position, cluster and prediction as CSV",
        "predict cells.som new.csv --clusters 5 -o rows.csv",
    ),
    "clusters": (
        "write each cluster's name, size and profile as CSV",
        "clusters penguins.som penguins.csv --clusters 3",
        "clusters cells.som a.fcs b.fcs --by sample",
    ),
    "update": ("continue a map with more rows", "update cells.som new.csv -o cells.som"),
    "score": ("print how well a model fits data", "score digits.som test.svm --json"),
    "report": (
        "write a page on which to explore the map",
        "report articles.som articles/ -o map.html",
    ),
    "verify": (
        "check the Rust back end against the reference, on your data",
        "verify train.svm --algorithm online",
    ),
    "export": ("write a map as .cod, .wts, .umx or .bm", "export cells.som -o cells.cod"),
    "import": ("make a model from a .cod or .wts file", "import cells.cod -o cells.som"),
}

#: The options that messages name.
_ADVISED = (
    "label_column|id_column|header|decimal|separator|encoding|format|sheet|zero_based|text|embedding"
    "|ignore|category|stop_words|cofactor|similarity|neighbors|supervision|class_weight|contamination|ranks|levels"
)
#: Those whose bad values are refused as "epochs must be ...".
_CHECKED = (
    "epochs|shape|radius|sigma_ratio|learning_rate|init|format|supervision|contamination|cofactor"
    "|levels|max_rows|random_state|n_(?:threads|clusters|ranks|neighbors)"
)


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"sparsom: error: {message}. See '{self.prog} --help'.\n")


class ShowVersion(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> None:
        print("sparsom", sys.modules["sparsom"].__version__)
        parser.exit()


def shape(text: str) -> tuple[int, int] | str:
    if sides := re.fullmatch(r"(\d+)\s*[x,]\s*(\d+)", text.lower()):
        return int(sides[1]), int(sides[2])
    if text != "auto":
        raise argparse.ArgumentTypeError(f"expected ROWSxCOLS, such as 30x40, not {text!r}")
    return text


def count(text: str) -> int | str:
    return text if text == "auto" else int(text)


def share(text: str) -> float | str:
    return text if text == "auto" else float(text)


def ranks(text: str) -> int | None:
    return None if text == "all" else int(text)


def weight(text: str) -> tuple[str, float]:
    columns, _, factor = text.rpartition("=")
    if not (columns and re.fullmatch(r"(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", factor.strip())):
        raise argparse.ArgumentTypeError(f"expected COLUMN=WEIGHT, such as mass=2, not {text!r}")
    return columns, float(factor)


def as_flags(message: str) -> str:
    """Advice such as "Set label_column", with the option as the command line spells it."""
    before = r"[Ss]et|[Ww]ith|[Gg]ive its|option|name it in|decimal or"
    advice = rf"(?<![\w'])({before}) (?:n_)?({_ADVISED})\b(?=[.,:;]| to | set\b| does | if | or )"
    while (found := re.search(advice, message)) is not None:
        message = f"{message[: found.end(1)]} {_flag(found[2])}{message[found.end() :]}"
    return re.sub(rf"^({_CHECKED})(?= must )", lambda found: _flag(found[1]), message)


def _flag(name: str) -> str:
    name = {"random_state": "seed"}.get(name, name.removeprefix("n_"))
    return "--" + name.replace("_", "-")


def _examples(*lines: str) -> str:
    return "examples:\n" + "\n".join(f"  sparsom {line}" for line in lines)


def build_parser() -> Parser:
    style: dict[str, Any] = {
        "formatter_class": argparse.RawDescriptionHelpFormatter,
        "argument_default": argparse.SUPPRESS,
    }
    parser = Parser(
        "sparsom",
        description="Self-organizing maps, from a data file to a page that you can explore.",
        epilog=_examples("demo", EXAMPLES["fit"][1], EXAMPLES["report"][1]),
        **style,
    )
    parser.add_argument("--version", action=ShowVersion, nargs=0, help="show the version")
    group = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    commands = {
        name: group.add_parser(name, help=text, description=text, epilog=_examples(*lines), **style)
        for name, (text, *lines) in EXAMPLES.items()
    }
    for name in ("predict", "clusters", "update", "score", "report", "export"):
        commands[name].add_argument("model_path", metavar="MODEL", help="a file from sparsom fit")
    for name in ("fit", "predict", "clusters", "update", "score", "report", "verify"):
        commands[name].add_argument(
            "data",
            nargs="+",
            metavar="DATA",
            help="one or more data files, a folder, or - for standard input",
        )
        _add_reading(commands[name])
        commands[name].add_argument(
            "--threads", dest="n_threads", type=int, metavar="N", help="default: all cores"
        )
    for name in ("fit", "predict", "clusters", "update", "score"):
        add = commands[name].add_argument_group("large data").add_argument
        add("--on-disk", action="store_true", help="read block by block (default: if it is large)")
        add("--scheduler", metavar="ADDRESS", help="work on this Dask cluster")
    for name, command in commands.items():
        if name not in ("score", "verify"):
            required = name in ("fit", "update", "report", "export", "import")
            command.add_argument(
                "-o", "--output", required=required, metavar="FILE", help="- is standard output"
            )
    _add_training(commands["fit"])
    _add_training(commands["verify"])
    commands["verify"].add_argument("--max-rows", type=int, metavar="N", help="default: 2000")
    commands["predict"].add_argument(
        "--clusters", type=count, metavar="N", help="also give each row's cluster: of N, or auto"
    )
    for name in ("score", "verify"):
        commands[name].add_argument("--json", action="store_true", help="print JSON")
    commands["report"].add_argument("--title", help="default: the name of the data")
    commands["report"].add_argument(
        "--no-texts", dest="texts", action="store_false", help="leave the documents out of the page"
    )
    for name in ("clusters", "report"):
        commands[name].add_argument("--clusters", type=count, metavar="N", help="default: auto")
    commands["clusters"].add_argument(
        "--by", metavar="COLUMN", help="count the rows by this column, in place of the profile"
    )
    commands["import"].add_argument("codebook", metavar="CODEBOOK", help="a .cod or .wts file")
    _add_geometry(commands["import"])
    return parser


def _add_reading(command: argparse.ArgumentParser) -> None:
    add = command.add_argument_group("reading the data").add_argument
    add("--format", help="such as csv, libsvm, jsonl or text (default: detected)")
    add("--text", metavar="NAME", help="the column of prose (default: detected)")
    add("--embedding", metavar="NAME", help="the column of lists of numbers (default: detected)")
    add(
        "--label-column",
        "--label",
        metavar="NAME",
        help="the column of classes, or of numbers to predict",
    )
    add("--id-column", "--id", metavar="NAME", help="the column of row names")
    add(
        "--ignore",
        action="append",
        metavar="NAME",
        help="columns that are no features: a, a,b or 'a*'; may be repeated",
    )
    add("--transpose", action="store_true", help="the samples are the file's columns")
    add("--encoding", help="of text files (default: utf-8)")
    add("--sheet", metavar="NAME", help="of a workbook")
    add("--separator", metavar="CHARACTER", help="of cells (default: detected)")
    add("--decimal", choices=[".", ","], help="the decimal mark (default: detected)")
    add("--header", action=argparse.BooleanOptionalAction, help="whether a table has one")
    add(
        "--zero-based",
        action=argparse.BooleanOptionalAction,
        help="whether LIBSVM indices count from 0",
    )


def _add_geometry(group: Any) -> None:
    group.add_argument("--grid", choices=["rect", "hex"], help="default: rect")
    group.add_argument("--toroidal", action="store_true", help="wrap both edges")
    group.add_argument("--metric", choices=["euclidean", "cosine"], help="default: cosine for text")


def _add_training(command: argparse.ArgumentParser) -> None:
    group = command.add_argument_group("training")
    add = group.add_argument
    add(
        "--model",
        choices=["map", "classifier", "regressor", "outliers", "rank"],
        help="default: map",
    )
    add(
        "--standardize",
        action=argparse.BooleanOptionalAction,
        help="give all numbers the same spread (default: if their units differ)",
    )
    add(
        "--weight",
        action="append",
        type=weight,
        metavar="NAME=W",
        help="multiply a column, or a group such as a,b or 'a*'; may be repeated",
    )
    add("--category", action="append", metavar="NAME", help="take a column as categories")
    add("--stop-words", metavar="FILE", help="more words to leave out of texts")
    add("--cofactor", type=float, metavar="NUMBER", help="FCS values become arcsinh(x / NUMBER)")
    add("--dtype", choices=["float32", "float64"], help="default: float32 for text and most LIBSVM")
    add("--shape", type=shape, metavar="ROWSxCOLS", help="default: from the number of rows")
    _add_geometry(group)
    add("--algorithm", choices=["batch", "online"], help="default: batch")
    add("--epochs", type=int, metavar="N", help="default: 20 (10 for the rank network)")
    schedule: dict[str, Any] = {"type": float, "nargs": 2, "metavar": ("START", "END")}
    add("--radius", **schedule, help="in units (default: from half the longer side to 1.5)")
    add("--radius-decay", choices=["exponential", "linear"], help="default: exponential")
    add("--sigma-ratio", type=float, metavar="RATIO", help="the Gaussian's width over the radius")
    add("--learning-rate", **schedule, help="of online training")
    add("--neighborhood", choices=["gaussian", "bubble"], help="default: gaussian")
    add("--init", help="pca (ward for the rank network), samples or uniform")
    add(
        "--leave-one-out",
        action=argparse.BooleanOptionalAction,
        help="measure each row against the units as they would be without it (default: on)",
    )
    add("--coarse-to-fine", action=argparse.BooleanOptionalAction, help="default: where it pays")
    add("--search", choices=["exact", "approximate"], help="approximate is for huge maps")
    add("--shuffle", action=argparse.BooleanOptionalAction, help="of online training (default: on)")
    add("--backend", choices=["rust", "numpy"], help="numpy is the slow reference")
    add("--seed", dest="random_state", type=int, metavar="N", help="default: 0")
    add = command.add_argument_group("with --model classifier, regressor or outliers").add_argument
    add("--supervision", type=float, metavar="WEIGHT", help="0 trains the map without the labels")
    add("--class-weight", choices=["balanced"], help="let rare classes count as much as others")
    add("--contamination", type=share, metavar="SHARE", help="of outliers (default: auto)")
    add = command.add_argument_group("with --model rank").add_argument
    add("--clusters", dest="n_clusters", type=count, metavar="N", help="default: auto")
    add("--ranks", dest="n_ranks", type=ranks, metavar="N", help="a number or all (default: 3)")
    add("--levels", type=int, metavar="N", help="round values and weights to N levels")
    add("--similarity", action="store_true", help="cluster in similarity space")
    add("--neighbors", type=int, metavar="N", help="the same, keeping N similarities a row")
