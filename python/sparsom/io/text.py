"""Documents, as tf-idf rows: a folder of files, or a file with one document a line."""

from pathlib import Path

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer

from sparsom.io.columns import listed
from sparsom.io.dataset import Dataset, Options, read_text, warn

TEXT_SUFFIXES = (".txt", ".text", ".md", ".rst", ".eml")
SNIPPET_LENGTH = 160
#: From this many documents on, a term must occur in two of them.
_MANY_DOCUMENTS = 50


def read_documents(path: Path, options: Options) -> Dataset:
    labels = None
    if path.is_dir():
        files = _text_files(path)
        documents = {file.as_posix(): read_text(path / file, options.encoding) for file in files}
        if any(len(file.parts) > 1 for file in files):
            labels = np.array(
                [file.parts[0] if len(file.parts) > 1 else None for file in files], dtype=object
            )
    else:
        lines = enumerate(read_text(path, options.encoding).split("\n"), start=1)
        documents = {f"line {number}": line for number, line in lines if line.strip()}
    if not documents:
        raise ValueError("it holds no documents.")
    if options.feature_names is not None and options.idf is None:
        raise ValueError("it is text, but the model was not trained on text.")

    vectorizer = TfidfVectorizer(
        stop_words="english",
        strip_accents="unicode",
        sublinear_tf=True,
        min_df=2 if len(documents) >= _MANY_DOCUMENTS else 1,
        vocabulary=options.feature_names,
        dtype=np.dtype(options.dtype or np.float32).type,
    )
    if options.idf is None:
        X = vectorizer.fit_transform(documents.values())
    else:
        vectorizer.idf_ = options.idf
        X = vectorizer.transform(documents.values())
    if blank := int(np.count_nonzero(np.diff(X.indptr) == 0)):
        warn(f"{path}: {blank:,} documents have no known term, so their unit says nothing.")
    snippets = [
        " ".join(text[: 4 * SNIPPET_LENGTH].split())[:SNIPPET_LENGTH] for text in documents.values()
    ]
    names, starts = np.array(list(documents), dtype=object), np.array(snippets, dtype=object)
    terms = vectorizer.get_feature_names_out()
    return Dataset(sparse.csr_array(X), labels, terms, names, starts, {"idf": vectorizer.idf_})


def _text_files(folder: Path) -> list[Path]:
    """Files with a text suffix or none, in all subfolders, except hidden ones."""
    files = [file.relative_to(folder) for file in sorted(folder.rglob("*")) if file.is_file()]
    files = [file for file in files if not any(part.startswith(".") for part in file.parts)]
    others = {
        file
        for file in files
        if file.suffix.lower() not in TEXT_SUFFIXES and any(map(str.isalpha, file.suffix))
    }
    if others:
        warn(
            f"{folder}: left out files that are not plain text: {listed(sorted(map(str, others)))}."
        )
    return [file for file in files if file not in others]
