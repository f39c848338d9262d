"""Texts, as tf-idf rows."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer

from sparsom._support import parameters as check
from sparsom._types import Array, Matrix
from sparsom.io.dataset import Dataset, Options
from sparsom.io.text.mail import subject_and_body
from sparsom.io.text.stop_words import is_stop_word, own_stop_words
from sparsom.io.text.words import count_terms

SNIPPET_LENGTH = 160
#: From this many documents on, a term must occur in two of them.
_MANY_DOCUMENTS = 50
#: What a mail says of people and not of its topic: whom it quotes, and a short signature.
_ATTRIBUTIONS_AND_SIGNATURES = "|".join(
    [
        r"(?m:^.*(?:writes|wrote)[ \t]*:[ \t]*$)",
        r"(?m:^[>|: \t]*In (?:article|message) <.*$)",
        r"\n-- ?(?:\n.*){1,10}\z",
    ]
)


def term_rows(texts: Sequence[str | None], options: Options) -> Dataset:
    """A row of unit length for each text, or a blank one if it has no known term."""
    check.choice("tokenizer", options.tokenizer, "words", "first")
    if options.feature_names is not None and options.idf is None:
        raise ValueError("it is text, but the model was not trained on text.")
    documents = [text or "" for text in texts]
    least = 2 if len(documents) >= _MANY_DOCUMENTS else 1
    dtype = np.dtype(options.dtype or np.float32).type
    if options.tokenizer == "first":
        counts, terms = _first_counts(documents, options, least, dtype)
    else:
        documents, topical = _readable(documents)
        counts, terms = _counts(topical, options, least)
        # This constructor takes 32-bit indices where they suffice, as scikit-learn's models need.
        parts = counts.data.astype(dtype), counts.indices, counts.indptr
        counts = sparse.csr_matrix(parts, shape=counts.shape).sorted_indices()

    weighting = TfidfTransformer(sublinear_tf=True)
    if options.idf is None:
        weighting.fit(counts)
    else:
        weighting.idf_ = options.idf
    snippets = [" ".join(text[: 4 * SNIPPET_LENGTH].split())[:SNIPPET_LENGTH] for text in documents]
    return Dataset(
        sparse.csr_array(weighting.transform(counts, copy=False)),
        feature_names=terms,
        snippets=np.array(snippets, dtype=object),
        texts=np.array(documents, dtype=object),
        recipe={"idf": weighting.idf_, "tokenizer": options.tokenizer},
    )


def _readable(documents: list[str]) -> tuple[list[str], pl.Series]:
    """Each document as it is to be shown, and the part of it that gives its terms."""
    documents = [text.replace("\r\n", "\n") if "\r" in text else text for text in documents]
    mails = [subject_and_body(text) for text in documents]
    shown = [text if mail is None else mail for text, mail in zip(documents, mails, strict=True)]
    frame = pl.DataFrame(
        {"text": shown, "is_mail": [mail is not None for mail in mails]},
        schema={"text": pl.String, "is_mail": pl.Boolean},
    )
    text = pl.col("text")
    topical = (
        pl.when("is_mail")
        .then(text.str.replace_all(_ATTRIBUTIONS_AND_SIGNATURES, ""))
        .otherwise(text)
    )
    return shown, frame.select(topical).to_series()


def _counts(texts: pl.Series, options: Options, least: int) -> tuple[Matrix, Array]:
    counts, terms = count_terms(texts)
    if options.feature_names is not None:
        known = np.array(options.feature_names, dtype=object)
        place = {term: at for at, term in enumerate(terms.to_list())}
        counts.resize(len(texts), len(terms) + 1)  # an empty column, for terms that no text has
        return counts[:, [place.get(term, len(terms)) for term in known]], known
    is_kept = np.bincount(counts.indices, minlength=len(terms)) >= least
    is_kept &= ~is_stop_word(counts, terms)
    is_kept &= ~terms.is_in(own_stop_words(options.stop_words).to_list()).to_numpy()
    if not is_kept.any():
        shared = "share no words" if least > 1 else "have no words"
        raise ValueError(f"the texts {shared}, apart from stop words and numbers.")
    return counts[:, np.flatnonzero(is_kept)], terms.filter(is_kept).to_numpy()


def _first_counts(
    documents: list[str], options: Options, least: int, dtype: Any
) -> tuple[Matrix, Array]:
    """The terms of model format 1."""
    vectorizer = CountVectorizer(
        stop_words="english",
        strip_accents="unicode",
        min_df=least,
        vocabulary=options.feature_names,
        dtype=dtype,
    )
    return vectorizer.fit_transform(documents), vectorizer.get_feature_names_out()
