"""What a column of a table holds."""

from enum import Enum, auto

import polars

from sparsom.io.columns import plain

#: Texts are prose from this many words on, or from the smaller number if their name says so.
_PROSE_WORDS, _ANNOUNCED_PROSE_WORDS = 6, 2
_PROSE_NAMES = ("text", "abstract", "body", "content", "document", "review", "sentence", "tweet")
#: A word with digits, as in an address or a code, does not count. Where a script has no spaces,
#: two characters do.
_WORD = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]{2}|(?:^|\s)\W?\p{L}"
_SAMPLE_ROWS, _SAMPLE_CHARACTERS = 500, 400
#: Up to this many values are categories, however few rows each has.
_ALWAYS_CATEGORIES = 8


class Kind(Enum):
    NUMBER = auto()
    CATEGORY = auto()
    #: Short texts that mostly differ.
    NAME = auto()
    PROSE = auto()
    EMBEDDING = auto()
    #: Dates, and whatever else can only be shown.
    OTHER = auto()


def holds_numbers(dtype: polars.DataType) -> bool:
    return dtype.is_numeric() or dtype in (polars.Boolean, polars.Null)


def kind_of(column: polars.Series) -> Kind:
    dtype = column.dtype
    if holds_numbers(dtype) or not column.count():
        return Kind.NUMBER
    if isinstance(dtype, polars.List | polars.Array):
        lengths = (column.list if isinstance(dtype, polars.List) else column.arr).len()
        is_vector = dtype.inner.is_numeric() and lengths.mode().min() > 1  # type: ignore[operator]
        # Whole numbers in lists of many lengths are tokens or keys.
        is_even = dtype.inner.is_float() or lengths.drop_nulls().n_unique() == 1
        return Kind.EMBEDDING if is_vector and is_even else Kind.OTHER
    if dtype != polars.String:
        return Kind.OTHER
    sample = _sample(column)
    n_distinct = sample.n_unique()
    if n_distinct > _ALWAYS_CATEGORIES or n_distinct == len(sample):
        is_announced = plain(column.name).removesuffix("s") in _PROSE_NAMES
        words = _ANNOUNCED_PROSE_WORDS if is_announced else _PROSE_WORDS
        # Remarks on a few of the rows are not what the table is about.
        is_filled = is_announced or 2 * column.count() > len(column)
        if mean_words(column) >= words and 5 * n_distinct >= len(sample):
            return Kind.PROSE if is_filled else Kind.OTHER
    n_distinct, n_values = column.drop_nulls().n_unique(), column.count()
    repeats = n_distinct <= max(n_values // 2, min(_ALWAYS_CATEGORIES, n_values - 1))
    return Kind.CATEGORY if repeats else Kind.NAME


def _sample(column: polars.Series) -> polars.Series:
    known = column.drop_nulls()
    return known.gather_every(len(known) // _SAMPLE_ROWS + 1)


def mean_words(column: polars.Series) -> float:
    starts = _sample(column).str.head(_SAMPLE_CHARACTERS)
    return float(starts.str.count_matches(_WORD).to_numpy().mean())
