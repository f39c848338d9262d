"""Turns columns of text into what they spell: numbers, truth values, dates or categories."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars

from sparsom.io.columns import ID_NAMES, LABEL_NAMES, looks_like_id, plain, stays_text
from sparsom.io.dataset import Options, Table
from sparsom.io.frames.by_type import columns_of
from sparsom.io.sheets.cell_grid import LONGEST_VALUE, Cells
from sparsom.io.sheets.numbers import GAP, Numbers

#: Among words, "None", "-" and "." may well be categories, so fewer marks count as gaps there.
_GAPS_AMONG_WORDS = ["?", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", r"\N"]
_CLOCK = r"\d{1,2}:\d\d(:\d\d([.,]\d+)?)?( ?[ap]m)?( ?(z|utc|gmt|[-+]\d\d(:?\d\d)?))?"
_MONTH = r"(jan|feb|m[aä]r|apr|ma[iy]|jun|jul|aug|sep|o[ck]t|nov|de[cz])\p{L}{0,6}\.?"
_DAY = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](\d\d|\d{4})|(19|20)\d\d-(0[1-9]|1[0-2])"
    rf"|(\p{{L}}{{3,9}},? )?(\d\d?\.?[- ]{_MONTH}|{_MONTH} \d\d?(st|nd|rd|th)?),?[- ](\d\d|\d{{4}})"
    rf"|{_MONTH}[- ]\d{{4}}"
)
_DATE = rf"(?i)^(({_DAY})((t|,? ){_CLOCK})?|{_CLOCK})$"
#: A list of numbers as JSON, NumPy or PostgreSQL writes it. NumPy puts "..." in a long one.
_LIST = r"^\s*[\[{][-+\d.eE,\s]*[\]}]\s*$"
#: A shorter list is a range or a place, unless the user says otherwise.
_SHORTEST_EMBEDDING = 4


def spelled_columns(names: Sequence[str], options: Options) -> set[str]:
    """The columns that a parser must hand over as text, as their spelling matters."""
    return stays_text(names, options) | _label_columns(names, options)


def typed(table: Table, options: Options) -> Table:
    """The table with its text columns typed. What cannot be typed safely goes into ``faults``."""
    columns = {column.name: column for column in columns_of(table.frame, polars.String)}
    texts = [name for name in columns if name not in table.faults]
    if not texts or not len(table.frame):
        return table
    kept = stays_text(texts, options) | ({table.id_column, table.text} & set(texts))
    kept |= set(table.categories).difference(options.numbers or ())
    free = [name for name in texts if name not in kept]
    faults, shown, recipe = dict(table.faults), list(table.shown), dict(table.recipe)
    for name in _list_columns([columns[name] for name in free], options):
        free.remove(name)
        lists, row = _as_lists(columns[name])
        if row is None:
            columns[name] = lists
        else:
            faults[name] = (
                f"{table.place(row)}, column {name!r}: the list of numbers is cut short or "
                "damaged. Save it whole, or set ignore."
            )
    if free:
        cells = Cells([columns[name] for name in free])
        numbers = Numbers(cells, options)
        if numbers.decimal is not None:
            recipe["decimal"] = numbers.decimal
        labels = _label_columns(free, options)
        is_truth = cells.most(cells.matching("(?i)^(true|false)$", numbers.words), numbers.filled)
        is_date = cells.most(cells.matching(_DATE, numbers.words), numbers.filled)
        for at, name in enumerate(free):
            text = cells.column(at)
            if fault := numbers.fault(at):
                row, problem = fault
                faults[name] = f"{table.place(row)}, column {name!r}: {text[row]!r} {problem}."
            elif numbers.is_numeric[at]:
                column = numbers.column(at)
                if name not in labels or not _merges_classes(text, column):
                    columns[name] = column
            elif is_truth[at]:
                columns[name] = _as_truth(text, numbers.filled[at])
            elif is_date[at]:
                columns[name] = _as_dates(text)
                if columns[name].dtype == polars.String and name not in shown:
                    shown.append(name)
    for name in texts:
        if columns[name].dtype == polars.String:
            columns[name] = _as_words(columns[name], table, options)
    frame = polars.DataFrame({column.name: column for column in table.frame} | columns)
    return replace(table, frame=frame, faults=faults, shown=tuple(shown), recipe=recipe)


def _label_columns(names: Sequence[str], options: Options) -> set[str]:
    wanted = LABEL_NAMES if options.label_column is None else (plain(options.label_column),)
    return {name for name in names if plain(name) in wanted}


def _list_columns(columns: list[polars.Series], options: Options) -> list[str]:
    """The columns whose first value spells an embedding."""
    names = []
    for column in columns:
        first = column[0] or column.filter(column != "").first(ignore_nulls=True)
        if isinstance(first, str) and re.match(_LIST, first):
            is_asked = plain(column.name) == plain(options.embedding or "")
            if is_asked or len(re.findall(r"[-+\d.eE]+", first)) >= _SHORTEST_EMBEDDING:
                names.append(column.name)
    return names


def _as_lists(text: polars.Series) -> tuple[polars.Series, int | None]:
    """The lists, and the first row that holds something else."""
    text = text.set(text.str.contains(GAP).fill_null(False), None)
    items = text.str.extract_all(r"[^\[\]{},\s]+")
    kind = polars.Float64 if text.str.contains("[.eE]").any() else polars.Int64
    lists = items.cast(polars.List(kind), strict=False)
    wrong = ~text.str.contains(_LIST) | (lists.list.drop_nulls().list.len() < items.list.len())
    return lists, wrong.arg_true()[0] if wrong.any() else None


def _merges_classes(text: polars.Series, numbers: polars.Series) -> bool:
    """Whether codes such as 1 and 01, or 1.1 and 1.10, would become one. 1 and 1.0 are one."""
    spellings = text.filter(numbers.is_not_null()).str.replace(r"[.,]0*$", "")
    return spellings.str.strip_prefix("+").n_unique() > numbers.drop_nulls().n_unique()


def _as_truth(text: polars.Series, filled: np.ndarray) -> polars.Series:
    truth = text.str.to_lowercase().replace_strict({"true": True, "false": False}, default=None)
    return truth if truth.count() == filled.sum() else text


def _as_dates(text: polars.Series) -> polars.Series:
    """Only ISO dates are converted: in 3/4/2024, either number may be the month."""
    for format in ("%Y-%m-%d", "%Y-%m-%d %H:%M:%S%.f", "%Y-%m-%dT%H:%M:%S%.f"):
        kind = polars.Datetime if "%H" in format else polars.Date
        if text.str.contains(r"^\d{4}-").all():
            dates = text.str.strptime(kind, format, strict=False)
            if dates.count() == text.count():
                return dates
    return text


def _as_words(column: polars.Series, table: Table, options: Options) -> polars.Series:
    """Stripped, with one spelling for each accent, and null for a gap."""
    name, column = column.name, column.str.strip_chars()
    accented = (column.str.len_bytes() != column.str.len_chars()).arg_true()
    if len(accented):
        composed = column.gather(accented).str.normalize("NFC")
        if composed.str.len_bytes().le(LONGEST_VALUE).all():  # prose stays as it was written
            composed = composed.str.replace_all("\N{NO-BREAK SPACE}", " ", literal=True)
        column = column.scatter(accented, composed)
    gaps = {""}
    is_id = name in (options.id_column, table.id_column) or plain(name) in ID_NAMES
    if not is_id and not looks_like_id(name):
        gaps.update(_GAPS_AMONG_WORDS)
        if name in (options.levels or {}):
            gaps.difference_update((options.levels or {})[name])
        elif (column == "NA").any():
            others = column.filter(~column.is_in(list(gaps)))
            if len(others) and others.str.contains("^[A-Z]{2}$").all():
                gaps.remove("NA")  # Namibia, or North America
    return column.set(column.is_in(list(gaps)).fill_null(False), None)
