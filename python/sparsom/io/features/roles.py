"""Which columns of a table are features, and which are its labels and its row names."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import polars

from sparsom.io.columns import (
    ID_NAMES,
    LABEL_NAMES,
    SURE_LABEL_NAMES,
    find_column,
    find_group,
    listed,
    looks_like_id,
    placeholder,
    plain,
    positions,
)
from sparsom.io.dataset import Options, Table
from sparsom.io.features.kinds import (
    Kind,
    date_parts,
    holds_numbers,
    is_code_or_date,
    is_counter,
    is_key,
    kind_of,
    mean_words,
)


@dataclass
class Roles:
    """Columns by their names. Any other is only kept to show."""

    label: str | None = None
    row_name: str | None = None
    numbers: list[str] = field(default_factory=list)
    categories: list[str] = field(default_factory=list)
    text: str | None = None
    embedding: str | None = None


def choose_roles(table: Table, options: Options) -> Roles:
    """For training data, or for a model that knows no more than the number of its features."""
    frame, must_exist = table.frame, not options.is_fixed
    ignored = set(find_groups(table, options.ignore, must_exist))
    asked = find_groups(table, options.category, must_exist)
    roles = _given_roles(table, options, ignored, must_exist)
    given = (roles.label, roles.row_name, roles.text, roles.embedding)
    taken = {*ignored, *table.shown, *asked, *given}
    free = [name for name in _without_empty_end(frame, options) if name not in taken]

    if roles.label is None:
        roles.label = _label_by_name(free, options.guess_label)
    free = [name for name in free if name != roles.label]
    ids = [name for name in free if looks_like_id(name)]
    if roles.row_name is None:
        roles.row_name = find_column(free, None, ID_NAMES, False) or next(iter(ids), None)
        if "" in free and plain(roles.row_name or "") != "id":
            roles.row_name = ""
    no_features = {roles.row_name, *ids}
    of = _by_kind(table, [name for name in free if name not in no_features])
    if options.mixed:
        of[Kind.NUMBER] = _set_aside_ids(table, options, of[Kind.NUMBER], roles)
    if options.guess_label and roles.label is None and len(of[Kind.CATEGORY]) == 1:
        roles.label = of[Kind.CATEGORY].pop()

    has_numbers = bool(of[Kind.NUMBER] or asked)
    if roles.text is None and roles.embedding is None and not (options.is_fixed and has_numbers):
        roles.embedding = next(iter(of[Kind.EMBEDDING]), None)
    if roles.text is None and (options.mixed or roles.embedding or not has_numbers):
        # A table that has nothing else is about its texts, however short they are.
        has_others = has_numbers or roles.embedding or of[Kind.CATEGORY]
        texts = of[Kind.PROSE] or ([] if has_others else of[Kind.NAME])
        roles.text = max(texts, key=lambda name: _length(frame[name]), default=None)
    if roles.row_name is None:
        roles.row_name = _names_of_rows(frame, of, roles.text)
    if roles.text is None and roles.embedding is None:
        roles.numbers = of[Kind.NUMBER]
        chosen = {*asked, *(of[Kind.CATEGORY] if options.mixed or not has_numbers else ())}
        roles.categories = [name for name in frame.columns if name in chosen]
    return roles


def recall_roles(table: Table, options: Options) -> Roles:
    """Those of the training data. New data need not have its labels and row names."""
    names, ignored = table.frame.columns, set(find_groups(table, options.ignore, False))

    def same(wanted: list[str]) -> list[str]:
        return [names[at] for at in positions(names, wanted)]

    if options.idf is not None or options.embedding is not None:
        roles = _given_roles(table, replace(options, text=None, embedding=None), ignored, False)
        roles.text = _text_again(table, options, ignored)
        if options.embedding is not None:
            [roles.embedding] = same([options.embedding])
        elif roles.text is None:
            wanted = "" if options.text is None else f" {options.text!r}"
            raise ValueError(f"the model needs a column of text{wanted}. Name it with text.")
    elif table.text is not None:
        raise ValueError("it is text, but the model was not trained on text.")
    else:
        numbers = options.feature_names if options.numbers is None else options.numbers
        numbers, categories = (
            same([] if numbers is None else list(numbers)),
            same([*(options.levels or ())]),
        )
        roles = _given_roles(table, options, {*ignored, *numbers, *categories}, False)
        roles.numbers, roles.categories = numbers, categories
    used = {*ignored, *roles.numbers, *roles.categories, roles.text, roles.label, roles.row_name}
    free = [name for name in names if name not in used]
    if roles.label is None and options.label_column is None:
        roles.label = _label_by_name(free)
    if roles.row_name is None:
        usual = find_column(free, None, ID_NAMES, False)
        roles.row_name = next(filter(looks_like_id, free), None) if usual is None else usual
    return roles


def _given_roles(table: Table, options: Options, taken: set[str], must_exist: bool) -> Roles:
    """What the options ask for, and else what the format says."""
    names = [name for name in table.frame.columns if name not in taken]

    def column(wanted: str | None, own: str | None) -> str | None:
        if wanted is not None:
            wanted = table.aliases.get(wanted, wanted)
            if (found := find_column(names, wanted, (), must_exist)) is not None:
                return found
        return own if own in names else None

    return Roles(
        column(options.label_column, table.label_column),
        column(options.id_column, table.id_column),
        text=column(options.text, table.text),
        embedding=column(options.embedding, None),
    )


def find_groups(table: Table, groups: Sequence[str], must_exist: bool) -> list[str]:
    names = table.frame.columns
    return [name for one in groups for name in find_group(names, one, must_exist, table.aliases)]


def _label_by_name(names: list[str], may_guess: bool = True) -> str | None:
    for usual in (SURE_LABEL_NAMES, LABEL_NAMES if may_guess else ()):
        if found := [name for name in names if plain(name) in usual]:
            if len(found) > 1 and usual is SURE_LABEL_NAMES:
                raise ValueError(
                    f"any of {listed(found)} may be its labels. Set label_column, and ignore any "
                    "that is no feature."
                )
            return found[0] if len(found) == 1 else None
    return None


def _without_empty_end(frame: polars.DataFrame, options: Options) -> list[str]:
    """A separator at the end of each line makes an empty column without a name."""
    names = frame.columns
    while len(names) > (options.n_features or 0) and names[-1] == placeholder(len(names) - 1):
        if frame[names[-1]].count():
            break
        names.pop()
    return names


def _by_kind(table: Table, names: list[str]) -> dict[Kind, list[str]]:
    """A faulty column was meant to hold numbers, and is refused when it is to be a feature."""
    result: dict[Kind, list[str]] = {kind: [] for kind in Kind}
    schema = table.frame.schema
    for name in names:
        is_numeric = holds_numbers(schema[name]) or name in table.faults
        result[Kind.NUMBER if is_numeric else kind_of(table.frame[name])].append(name)
    return result


def _set_aside_ids(table: Table, options: Options, numbers: list[str], roles: Roles) -> list[str]:
    """The numbers without codes, dates and a first column that counts the rows."""
    frame, kept = table.frame, find_groups(table, options.keep, False)
    aside = {name for name in numbers if is_code_or_date(frame, name) or is_key(frame, name)}
    aside.update(date_parts(frame, numbers))
    first = frame.to_series(0)
    may_count = len(numbers) > 1 and numbers[0] == first.name and first.name not in kept
    if may_count and is_counter(first):
        aside.add(first.name)
        roles.row_name = first.name if roles.row_name is None else roles.row_name
    aside.difference_update(kept)
    return [name for name in numbers if name not in aside]


def _length(texts: polars.Series) -> float:
    return float(texts.str.len_bytes().sum())


def _names_of_rows(
    frame: polars.DataFrame, of: dict[Kind, list[str]], text: str | None
) -> str | None:
    """Short names, or else such texts as the titles beside abstracts."""
    titles = [name for name in of[Kind.PROSE] if mean_words(frame[name]) < 25]
    return next((name for name in (*of[Kind.NAME], *titles) if name != text), None)


def _text_again(table: Table, options: Options, ignored: set[str]) -> str | None:
    """The column of that name, or else the only one that can be meant."""
    if table.text is not None:
        return table.text
    if options.text is not None and (
        found := find_column(table.frame.columns, options.text, (), False)
    ):
        return found
    prose = _by_kind(table, [name for name in table.frame.columns if name not in ignored])[
        Kind.PROSE
    ]
    return prose[0] if len(prose) == 1 else None
