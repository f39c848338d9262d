"""Numbers as people write them: decimal commas, grouped digits and marks for a gap."""

import re

import numpy as np
import polars

from sparsom._types import Array
from sparsom.io.columns import plain
from sparsom.io.dataset import Options
from sparsom.io.sheets.cell_grid import Cells

#: What stands for a gap among numbers.
GAP = r"(?i)^(|na|n/a|n\.a\.|<na>|[-+]?nan|null|none|#n/a|\\n|\?|-{1,3}|\.{1,3}|–|—)$"  # noqa: RUF001
#: Those that files with decimal commas have, where 1.500 may be 1500.
GROUPING_SEPARATORS = (";", "\t", "|")
_SIGN = "[-+\N{MINUS SIGN}]?"
_SPACERS = " '\N{RIGHT SINGLE QUOTATION MARK}\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\u2009"


def _number(decimal: str, group: str) -> str:
    groups = rf"[1-9][0-9]{{0,2}}([{group}{_SPACERS}][0-9]{{3}})+"
    lakhs = rf"[1-9][0-9]?([{group}][0-9]{{2}})+[{group}][0-9]{{3}}"
    digits = rf"(([0-9]+|{groups}|{lakhs})([{decimal}][0-9]*)?|[{decimal}][0-9]+)"
    return rf"^{_SIGN}{digits}([eE]{_SIGN}[0-9]+)?$"


_WITH_POINT, WITH_COMMA = _number(".", ","), _number(",", ".")
_NUMBER = re.compile(f"{_WITH_POINT}|{WITH_COMMA}")
_AMOUNT = rf"{_SIGN}\d[\d.,{_SPACERS}]*"
#: A number with a currency or a unit, or in an accountant's brackets. 1A and 11th are names.
_QUANTITY = (
    rf"^({_SIGN}[A-Z]{{0,2}}\p{{Sc}}\s?{_AMOUNT}|(USD|EUR|GBP|CHF)\s{_AMOUNT}|\(\p{{Sc}}?{_AMOUNT}\)"
    rf"|{_AMOUNT}(\p{{Sc}}|[%‰]|°[CF]?|[kmµ]?g|[kcmµn]?m|m[ls]|lbs?|\s[\p{{L}}/²³]{{1,4}})"
    rf"|{_SIGN}\d+[.,]\d+\p{{L}}{{1,4}}|{_AMOUNT}-|'{_AMOUNT})$"
)
_PROBLEMS = {
    "word": "is not a plain number. Correct it, ignore the column, or name it in category",
    "point": "has a point, but other numbers have decimal commas",
    "comma": "has a decimal comma, but decimal is set to a point",
    "unsure comma": "may have a decimal comma or grouped digits. Set decimal",
    "unsure point": "may have a decimal point or grouped digits. Set decimal",
}


def is_number(cell: str) -> bool:
    return bool(_NUMBER.match(cell))


def is_gap(cell: str) -> bool:
    return bool(re.match(GAP, cell))


class Numbers:
    """Finds which columns hold numbers, settles one decimal mark for all, and reads them."""

    def __init__(self, cells: Cells, options: Options) -> None:
        self._cells = cells
        self._values = cells.text.cast(polars.Float64, strict=False).fill_nan(None)
        simple = cells.mask(self._values.is_not_null())
        # Which cells are numbers if the decimal mark is a point, and which if it is a comma.
        if_point = simple | cells.matching(_WITH_POINT, cells.filled & ~simple)
        if_comma = cells.matching(WITH_COMMA, cells.filled & ~simple)
        numbers = if_point | if_comma
        #: The cells that are no gap, and those of them that are no number either.
        self.filled = cells.filled & ~cells.matching(GAP, cells.filled & ~numbers)
        self.words = self.filled & ~numbers

        features = {plain(n) for n in options.feature_columns}
        ignored = set(map(plain, options.ignore))
        names = list(map(plain, cells.names)) if features or ignored else cells.names
        self.is_numeric = self._find_numeric(numbers) | [name in features for name in names]
        used = (self.is_numeric & [name not in ignored for name in names])[:, None]

        self._wrong = {"word": self.words}
        respelled = numbers & ~simple & self.is_numeric[:, None]
        #: The decimal mark, if it was given or if the numbers could not be read without it.
        self.decimal = options.decimal
        if respelled.any() or options.decimal == "," or options.separator in GROUPING_SEPARATORS:
            points = cells.mask(cells.text.str.contains(".", literal=True)) & simple
            if_comma |= (simple & ~points) | cells.matching(WITH_COMMA, points)
            self._settle_decimal(if_point, if_comma, simple, used, options)
            respelled |= points & if_comma & (self.decimal == ",")
        self._read(respelled)

    def fault(self, at: int) -> tuple[int, str] | None:
        """The first cell that keeps a column of numbers from being read, and why."""
        if not self._is_faulty[at]:
            return None
        return min(
            (int(wrong[at].argmax()), _PROBLEMS[problem])
            for problem, wrong in self._wrong.items()
            if wrong[at].any()
        )

    def column(self, at: int) -> polars.Series:
        return self._cells.column(at, self._integers if self._is_whole[at] else self._values)

    def _find_numeric(self, numbers: Array) -> Array:
        """The columns that are meant as numbers, whether or not every cell is one."""
        cells = self._cells
        amounts = numbers | cells.matching(_QUANTITY, self.words)
        numeric = 2 * amounts.sum(axis=1) >= self.filled.sum(axis=1)
        others = self.filled & ~amounts
        for at in np.flatnonzero(numbers.any(axis=1) & others.any(axis=1)).tolist():
            text = cells.column(at)
            kinds = text.filter(others[at]).unique()
            if numeric[at]:
                # Many different codes among whole numbers, as on tickets, are no slips.
                codes = kinds.str.contains(r"\p{L}.*\d|\d[-/A-Z]").sum()
                whole = text.filter(numbers[at]).str.contains(r"^\d+$").all()
                numeric[at] = not (whole and codes >= max(2, 0.02 * text.n_unique()))
            else:
                # Measurements, most of which are a remark such as "below limit".
                numeric[at] = len(kinds) <= 3 and text.filter(numbers[at]).n_unique() > 10
        return np.asarray(numeric)

    def _settle_decimal(
        self, if_point: Array, if_comma: Array, simple: Array, used: Array, options: Options
    ) -> None:
        only_point, only_comma = if_point & ~if_comma, if_comma & ~if_point
        has_points, has_commas = (only_point & used).any(), (only_comma & used).any()
        if options.feature_names is not None and has_points != has_commas:
            # The training file's mark yields to a new file that plainly has the other one.
            self.decimal = "," if has_commas else "."
        elif self.decimal is None and has_commas:
            self.decimal = ","
        elif self.decimal is None and self._cells.matching(",", only_point & used & ~simple).any():
            self.decimal = "."

        if self.decimal == ",":
            self._wrong["point"] = only_point
        elif self.decimal == ".":
            self._wrong["comma"] = only_comma
        else:
            self._wrong["unsure comma"] = self._cells.matching(",", if_comma & ~simple)
            if options.separator in GROUPING_SEPARATORS and not has_points:
                self._wrong["unsure point"] = self._maybe_grouped(if_point & if_comma, options)

    def _maybe_grouped(self, either: Array, options: Options) -> Array:
        """Semicolons hint at decimal commas. Elsewhere it takes 1.500 beside 950 to raise doubt.

        A program that keeps the zeros of 1.500 would have written 950.000.
        """
        points = self._cells.matching(r"\.", either)
        if options.separator == ";":
            return points
        padded = self._cells.matching("0$", points).any(axis=1)
        bare = self._cells.matching("[1-9]", either & ~points).any(axis=1)
        return np.asarray(points & np.expand_dims(padded & bare, 1))

    def _read(self, respelled: Array) -> None:
        text = self._cells.text
        if respelled.any():
            marks = dict.fromkeys(_SPACERS, "") | {"\N{MINUS SIGN}": "-"}
            marks |= {".": "", ",": "."} if self.decimal == "," else {",": ""}
            plainly = self._cells.select(respelled).str.replace_many(marks)
            text = text.clone().scatter(np.flatnonzero(respelled), plainly)
            self._values = text.cast(polars.Float64, strict=False).fill_nan(None)
        self._integers = text.cast(polars.Int64, strict=False)
        whole = self._cells.mask(self._integers.is_not_null())
        self._is_whole = (whole == self.filled).all(axis=1) & whole.any(axis=1)
        wrong = np.any([mask.any(axis=1) for mask in self._wrong.values()], axis=0)
        self._is_faulty = self.is_numeric & wrong
