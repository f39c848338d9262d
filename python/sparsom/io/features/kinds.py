"""What a column of a table holds."""

import re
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
#: From this many rows on, a column that rises by 1 only counts them.
_ROWS_TO_TELL_A_COUNTER = 20
_CODE_NAME = re.compile(r"(.*_)?(zip_?(code)?|post(al)?_?code|plz|(tele)?phone(_number)?|isbn)")
_KEY_NAME = re.compile(r"[A-Za-z]*(id|ID)")
_DATE_NAME = re.compile(r"(.*_)?(date(time)?|day|time(_?stamp)?|ts|created|updated|at)(_utc|_ms)?")
#: The parts of a date that is spread over several columns, and the range of each.
_DATE_PARTS = {
    "year": (1000, 2200),
    "month": (1, 12),
    "day": (1, 31),
    "hour": (0, 24),
    "minute": (0, 59),
}
#: Recent dates: a spreadsheet's days, YYYYMMDD, and seconds or milliseconds since 1970.
_DATE_RANGES = ((30_000, 55_000), (19e6, 21e6), (6e8, 2.5e9), (6e11, 2.5e12))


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
        is_vector = dtype.inner.is_numeric() and lengths.drop_nulls().mode().min() > 1  # type: ignore[operator]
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


def is_counter(column: polars.Series) -> bool:
    n_rows = len(column)
    if n_rows < _ROWS_TO_TELL_A_COUNTER or not column.dtype.is_integer() or column.has_nulls():
        return False
    return column[-1] - column[0] == n_rows - 1 and bool((column.diff()[1:] == 1).all())


def is_code_or_date(frame: polars.DataFrame, name: str) -> bool:
    """Whether its numbers measure nothing. Both the name and the values must say so."""
    is_code = bool(_CODE_NAME.fullmatch(plain(name)))
    if not (is_code or _DATE_NAME.fullmatch(plain(name))) or not frame[name].dtype.is_numeric():
        return False
    values = frame[name].drop_nulls()
    ranges: tuple[tuple[float, float], ...] = ((100, float("inf")),) if is_code else _DATE_RANGES
    if plain(name) == "date":  # it may be a year with a fraction
        ranges = (*ranges, _DATE_PARTS["year"])
    return len(values) > 0 and any(values.is_between(*ends).all() for ends in ranges)


def date_parts(frame: polars.DataFrame, numbers: list[str]) -> list[str]:
    """Such columns as year, month and day, if there are several. A year alone may be a measure."""
    found = [
        name
        for name in numbers
        if plain(name) in _DATE_PARTS
        and frame[name].dtype.is_numeric()
        and frame[name].drop_nulls().is_between(*_DATE_PARTS[plain(name)]).all()
    ]
    return found if 1 < len(found) < len(numbers) else []


def is_key(frame: polars.DataFrame, name: str) -> bool:
    """Whole numbers that all differ, under a name such as PID."""
    if not (_KEY_NAME.fullmatch(name) and frame[name].dtype.is_integer()):
        return False
    return len(frame) >= _ROWS_TO_TELL_A_COUNTER and frame[name].n_unique() == len(frame)


def _sample(column: polars.Series) -> polars.Series:
    known = column.drop_nulls()
    return known.gather_every(len(known) // _SAMPLE_ROWS + 1)


def mean_words(column: polars.Series) -> float:
    starts = _sample(column).str.head(_SAMPLE_CHARACTERS)
    return float(starts.str.count_matches(_WORD).to_numpy().mean())
