"""Tells the formats that are plain text apart, by how their first lines are laid out."""

import csv
import io
import re
from collections import Counter
from statistics import fmean

_LRN = r"(#.*\n|\s*\n)*+%\s*\d+\s*\n(#.*\n)*%\s*\d+\s*\n(#.*\n)*%"
#: Labels, if any, and then an index with its value. A time of day in a table is not one.
_LIBSVM_LINE = r"(?m)^[ \t]*(([^\s,;]+|[-+\d., ]+)[ \t]+)?(qid:\d+[ \t]+)?-?\d+:[^\s:,;]*(\s|$)"
_NUMBER = r'"?[-+]?[\d.]+([eE][-+]?\d+)?"?'
_TEXT_HEADERS = ("text", "abstract", "body", "comment", "content", "message", "review", "sentence")
#: A name or a category has at most this many words.
_SHORT = 3


def text_format(start: bytes, is_whole: bool) -> str:
    # Only the ASCII characters count here, and they are the same in the usual encodings.
    start = start.replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe")
    text = re.sub(r"\r\n?", "\n", start.decode("ascii", errors="replace"))
    if "%%matrixmarket" in text[:20].lower():
        return "mtx"
    if re.match(r'\s*(\[\s*)?\{\s*"', text):
        return "jsonl"
    if re.match(_LRN, text):
        return "lrn"
    words = re.findall(r"[^\s,;|]+", re.sub(r"#.*", "", text))
    entries = sum(bool(re.fullmatch(r"-?\d+:\S*", word)) for word in words)
    numbers = sum(bool(re.fullmatch(_NUMBER, word)) for word in words)
    is_numeric = 3 * (entries + numbers) > len(words)
    if is_numeric and 10 * entries > numbers and re.search(_LIBSVM_LINE, text):
        return "libsvm"
    if _is_som_pak(start):
        return "sompak"
    if is_numeric:
        return "csv"
    is_table = any(_is_table(text, separator, is_whole) for separator in "\t;|,")
    return "csv" if is_table or _is_one_column(text, is_whole) else "text"


def _is_som_pak(start: bytes) -> bool:
    from sparsom.io.sheets.som_data import is_som_pak  # it imports polars

    return is_som_pak(start)


def _rows(text: str, separator: str, is_whole: bool) -> list[list[str]]:
    """Without comments, blank lines, and the row that was cut short."""
    lines = io.StringIO(re.sub(r"\A(#.*\n)+", "", text))
    rows = [row for row in csv.reader(lines, delimiter=separator, skipinitialspace=True) if row]
    return rows if is_whole or len(rows) == 1 else rows[:-1]


def _is_table(text: str, separator: str, is_whole: bool) -> bool:
    """Whether the rows have one width, for a better reason than that each has a comma."""
    rows = _rows(text, separator, is_whole)
    if len(rows) < (2 if is_whole else 1):
        return False
    width = Counter(map(len, rows)).most_common(1)[0][0]
    regular = [row for row in rows if len(row) == width]
    filled = sum(any(cells) for cells in zip(*regular, strict=True))
    if filled < 2 or len(regular) < 0.8 * len(rows):
        return False
    lengths = [[len(cell.split()) for cell in row] for row in regular]
    first_line = next(line for line in text.split("\n") if separator in line)
    if separator in ",;" and first_line.count(separator + " ") >= width - 1:
        # A sentence has a blank after its comma too, but several words between them.
        has_header = max(lengths[0]) == 1 and (width > 2 or f'{separator} "' in text)
        return has_header or fmean(map(fmean, lengths)) < 1.5
    return max(lengths[0]) <= _SHORT or min(map(max, zip(*lengths, strict=True))) <= _SHORT


def _is_one_column(text: str, is_whole: bool) -> bool:
    """Whether a header stands over texts that are quoted wherever they hold a comma."""
    rows = _rows(text, ",", is_whole)
    if len(rows) < 2 or any(len(row) > 1 for row in rows) or len(rows[0][0].split()) != 1:
        return False
    return rows[0][0].lower() in _TEXT_HEADERS or any("," in cell for (cell,) in rows)
