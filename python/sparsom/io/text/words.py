"""Splits texts into terms: whole words, or pairs of characters where a script has no spaces.

The patterns are for polars, whose regular expressions know Unicode's scripts and marks.
"""

import numpy as np
import polars as pl
from scipy import sparse

from sparsom._types import Array, Matrix

#: Soft hyphens and joiners stand within words.
_INVISIBLE = r"\u00ad\u200c\u200d\u2060"
_RUN = rf"[\p{{L}}\p{{N}}][\p{{L}}\p{{M}}\p{{N}}{_INVISIBLE}]*"
#: Marks that writers may leave out: stress, and the vowel points of Hebrew and Arabic. With them
#: go Arabic's stretching stroke and the selectors of a glyph's variant.
_OPTIONAL = rf"[{_INVISIBLE}\u0591-\u05c7\u0640\u064b-\u065f\u0670\p{{Variation_Selector}}]"
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
#: Katakana spells loanwords, so a run of it is a word.
_KATAKANA = r"\p{Katakana}\u30fc"
_PIECE = rf"[{_UNSPACED}]\p{{M}}*|[{_KATAKANA}]+|[^ {_UNSPACED}{_KATAKANA}]+| "
_LONGEST_WORD = 60
_NO_WORDS = "|".join(
    [
        r"(?:https?://|ftp://|www\.)[!-~]+",
        r"[A-Za-z0-9][A-Za-z0-9._%+!$-]*@[A-Za-z0-9-]+(?:\.[A-Za-z0-9-]+)+",
        r"(?m:^(?:M[ -`]{60}\n){2,})",  # uuencoded lines; a single one may be a headline
        r"\x1b\[[0-9;]*m",  # a terminal's colour code
        r"(?m:^[A-Za-z0-9+/]{60,}=*$)",  # a line of base64
        r"[A-Za-z]+[nN]['\u2019][tT]|['\u2019](?:ll|ve|re)(?-u:\b)",  # would leave "don" and "ll"
    ]
)
#: The characters that are split at once, which bounds the memory for their words.
_BATCH = 1 << 22


def count_terms(texts: pl.Series) -> tuple[Matrix, pl.Series]:
    """How often each text has each term, and the terms in sorted order."""
    batch = (pl.col("text").str.len_bytes().cast(pl.Int64).cum_sum() // _BATCH).alias("batch")
    frame = texts.to_frame("text").with_row_index("row").with_columns(batch)
    runs = pl.col("text").str.replace_all(_NO_WORDS, " ").str.extract_all(_RUN).alias("run")
    counted = [
        part.lazy().select("row", runs).explode("run").drop_nulls().group_by("row", "run").len()
        for part in frame.partition_by("batch")
    ]
    found = pl.concat(counted).collect()
    # All further work is done once for each distinct run of letters.
    distinct = found["run"].unique()
    run_codes = _positions(found["run"], distinct)
    split = _terms_of(distinct)
    terms = split["term"].unique().sort()
    term_codes = _positions(split["term"], terms)
    has_run = sparse.csr_array(
        (found["len"].to_numpy(), (found["row"].to_numpy(), run_codes)),
        shape=(len(texts), len(distinct)),
        dtype=np.int32,
    )
    has_term = sparse.csr_array(
        (np.ones(len(split), np.int32), (split["run"].to_numpy(), term_codes)),
        shape=(len(distinct), len(terms)),
    )
    return has_run @ has_term, terms


def _positions(values: pl.Series, distinct: pl.Series) -> Array:
    places = distinct.to_frame("value").with_row_index()
    joined = values.to_frame("value").join(places, on="value", how="left", maintain_order="left")
    return joined["index"].to_numpy()


def normalized(words: pl.Series) -> pl.Series:
    """One form for the spellings of a word. Accents stay, as they make other words."""
    lower = words.str.normalize("NFKC").str.to_lowercase().str.replace_all(_OPTIONAL, "")
    lower = lower.str.replace_all("\u0e4d\u0e32", "\u0e33")  # NFKC takes this Thai vowel apart
    # Turkish capital İ leaves its dot behind. Russian marks stress with an accent.
    return lower.str.replace_all(r"(i)\u0307|(\p{Cyrillic})\u0301", "${1}${2}")


def _terms_of(runs: pl.Series) -> pl.DataFrame:
    """Each term of each run, with the run's position."""
    runs = normalized(runs)
    # Among other scripts, hiragana spells only endings and particles.
    is_mixed = runs.str.contains(r"[\p{Han}\p{Katakana}]")
    runs = runs.str.replace_all(r"\p{Hiragana}+", " ").zip_with(is_mixed, runs)
    pieces = runs.str.extract_all(_PIECE).to_frame("piece").with_row_index("run").explode("piece")

    piece, run = pl.col("piece"), pl.col("run")
    is_character = piece.str.contains(f"^[{_UNSPACED}]")
    starts_pair = (is_character & is_character.shift(-1) & (run == run.shift(-1))).fill_null(False)
    is_lone_ideograph = piece.str.contains(r"^\p{Han}") & ~starts_pair.shift(1, fill_value=False)
    is_word = ~is_character & piece.str.len_chars().is_between(2, _LONGEST_WORD)
    pair = pl.when(starts_pair).then(piece + piece.shift(-1))
    found = pieces.select("run", term=pair.when(is_word | is_lone_ideograph).then(piece))
    return found.filter(pl.col("term").str.contains(r"\p{L}"))
