"""The words that say nothing of a topic: those of the texts' languages, and the user's own."""

import os
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl
import stop_words  # type: ignore[import-untyped]
import stopwordsiso
from scipy import sparse
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from sparsom._support.files import PathLike
from sparsom._types import Array, Matrix
from sparsom.io.dataset import Options, read_text
from sparsom.io.text.words import count_terms, normalized

#: A longer list has words of content too, such as "war" or "people".
_LONG_LIST = 250
#: A language is in a corpus if this share of the texts fit it best, and they have so many of its
#: stop words that English lacks. A few, such as "die", "war" and "man", are chance.
_LEAST_SHARE = 0.01
_LEAST_WORDS = 6


def own_stop_words(given: Sequence[str] | PathLike | None) -> pl.Series:
    """The terms of a list, or of a file, split as any text is."""
    if isinstance(given, str | os.PathLike):
        if not Path(given).exists():
            raise ValueError(f"stop_words must be a list or a file, and there is no file {given}.")
        given = [read_text(Path(given), Options.encoding)]
    return count_terms(pl.Series(["", *(() if given is None else given)], dtype=pl.String))[1]


def is_stop_word(counts: Matrix, terms: pl.Series) -> Array:
    """For each term, whether it is a stop word in the language of most texts that have it."""
    lists = _lists()
    found = lists.join(terms.to_frame("word").with_row_index("term"), on="word")
    columns, places = np.unique(found["term"].to_numpy(), return_inverse=True)
    listed = np.zeros((len(columns), lists["language"].n_unique()), np.int32)
    listed[places, found["language"].to_numpy()] = 1
    present = sparse.csr_array(counts[:, columns] > 0, dtype=np.int32)

    languages = _languages(present, listed)
    listed = listed[:, languages]
    spoken = (present @ listed).argmax(axis=1)
    uses = present.T @ np.eye(len(languages), dtype=np.int32)[spoken]
    result = np.zeros(len(terms), bool)
    result[columns] = 2 * (uses * listed).sum(axis=1) >= uses.sum(axis=1)
    return result


def _languages(present: Matrix, listed: Array) -> Array:
    """Those of the corpus, commonest first. English is always among them."""
    best = (present @ listed).argmax(axis=1)
    n_texts = np.bincount(best, minlength=listed.shape[1])
    is_spoken = n_texts >= _LEAST_SHARE * len(best)
    for language in np.flatnonzero(is_spoken):
        used = np.unique(present[best == language].indices)
        is_spoken[language] = (listed[used, language] > listed[used, 0]).sum() >= _LEAST_WORDS
    is_spoken[0] = True
    order = np.argsort(-n_texts, kind="stable")
    return np.asarray(order[is_spoken[order]])


@cache
def _lists() -> pl.DataFrame:
    """Each language's words, by the language's number. English is 0."""
    lists = [ENGLISH_STOP_WORDS, *map(_list_of, sorted(stopwordsiso.langs() - {"en"}))]
    words = pl.Series("word", [list(words) for words in lists]).to_frame()
    words = words.with_row_index("language").explode("word")
    return words.with_columns(normalized(words["word"]))


def _list_of(language: str) -> set[str]:
    """Where two collections both have a long list, the words on which they agree."""
    words = set(stopwordsiso.stopwords(language))
    second = set(stop_words.safe_get_stop_words(language))
    return words & second if min(len(words), len(second)) > _LONG_LIST else words
