"""Documents, as a table: a folder of files, or a file with one document a line."""

import os
import re
from pathlib import Path

import polars as pl

from sparsom.io.columns import listed
from sparsom.io.dataset import Options, Table, read_text, warn, wrong_encoding
from sparsom.io.formats import TEXT_SUFFIXES, visible_files

#: Beyond this share of a folder's files, or of a file's bytes, undecodable bytes are no strays.
_STRAY_SHARE = 0.05
_UNREADABLE = "\N{REPLACEMENT CHARACTER}"
#: The name of a folder that holds one part of a corpus, such as "train" or "news-test".
_SPLIT = re.compile(r"(.*[-_. ])?(train(ing)?|test(ing)?|val(id|idation)?|dev)", re.IGNORECASE)


def read_documents(path: Path, options: Options) -> Table:
    folders: dict[str, list[str | None]] = {}
    if path.is_dir():
        names = _text_files(path)
        texts = _contents(path, names, options.encoding)
        # A file's name may be in another encoding than the system's.
        names = [name.encode(errors="backslashreplace").decode() for name in names]
        folders = _folder_columns(names, find_splits=options.tokenizer != "first")
    else:
        lines = enumerate(read_text(path, options.encoding).split("\n"), start=1)
        documents = {f"line {number}": line for number, line in lines if line.strip()}
        names, texts = list(documents), list(documents.values())
    if not names:
        raise ValueError("it holds no documents.")
    columns = {"name": names, **folders, "text": texts}
    return Table(
        pl.DataFrame(columns, schema=dict.fromkeys(columns, pl.String)),
        place=names.__getitem__,
        label_column="label" if "label" in folders else None,
        id_column="name",
        text="text",
        shown=("split",) if "split" in folders else (),
        recipe={} if options.encoding == Options.encoding else {"encoding": options.encoding},
    )


def _text_files(folder: Path) -> list[str]:
    """Files with a text suffix or none, in all subfolders, except hidden ones."""
    names: list[str] = []
    others: list[str] = []
    for name in visible_files(folder):
        suffix = os.path.splitext(name)[1].lower()
        is_text = suffix in TEXT_SUFFIXES or not any(map(str.isalpha, suffix))
        (names if is_text else others).append(name)
    if others:
        warn(f"{folder}: left out files that are not plain text: {listed(sorted(others))}.")
    return names


def _contents(folder: Path, names: list[str], encoding: str) -> list[str]:
    """A few stray bytes, as in any large collection, do not stop the reading."""
    texts, damaged = [], []
    for name in names:
        with open(os.path.join(folder, name), "rb", buffering=0) as file:
            content = file.read()
        text = content.decode(encoding, errors="replace")
        n_lost = _UNREADABLE in text and (
            text.count(_UNREADABLE) - content.count(_UNREADABLE.encode())
        )
        if "\0" in text or n_lost > 1 + _STRAY_SHARE * len(content):
            raise wrong_encoding(name, encoding)
        if n_lost:
            damaged.append(name)
        texts.append(text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text)
    if len(damaged) > _STRAY_SHARE * len(names):
        raise wrong_encoding(damaged[0], encoding)
    if damaged:
        warn(
            f"{folder}: left out a few bytes that are not {encoding.removesuffix('-sig')} in "
            f"{len(damaged):,} of {len(names):,} files, such as {damaged[0]}. If all files have "
            "another encoding, give it."
        )
    return texts


def _folder_columns(names: list[str], find_splits: bool) -> dict[str, list[str | None]]:
    """The label is the first subfolder, or the second below such folders as train and test."""
    paths = [name.split("/")[:-1] for name in names]
    first = [path[0] if path else None for path in paths]
    second = [path[1] if len(path) > 1 else None for path in paths]
    if find_splits and any(second) and all(map(_SPLIT.fullmatch, filter(None, set(first)))):
        return {"label": second, "split": first}
    return {"label": first} if any(first) else {}
