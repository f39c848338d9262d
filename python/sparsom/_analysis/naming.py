"""Words for what sets groups apart, and names that tell them from each other."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from sparsom._analysis.contrasts import ClassFeatures
from sparsom._types import Array

#: A name has this many words, and a few more if another group would have the same ones.
NAME_WORDS = 2
_EXTRA_WORDS = 2
#: The words of a name are chosen from this many.
CANDIDATES = 10


def words_for(
    found: ClassFeatures, names: Array | None, by_means: bool, count: int
) -> dict[str, float]:
    """Each with its strength, strongest first. ``found`` names its features by their column."""
    features = found.positive + found.negative if by_means else found.positive
    words: dict[str, float] = {}
    for column, score, *_ in sorted(features, key=lambda f: (-abs(f.score), f.name))[:count]:
        word = f"column {column}" if names is None else str(names[column])
        words.setdefault(f"{word} {'↑' if score > 0 else '↓'}" if by_means else word, abs(score))
    return words


def distinct_names(
    found: list[ClassFeatures],
    names: Array | None,
    by_means: bool,
    labels: Sequence[Any],
    count: int = NAME_WORDS,
    separator: str = ", ",
) -> list[str]:
    """A name for each group. The same words in another order are no new name."""
    candidates = [words_for(one, names, by_means, max(count, CANDIDATES)) for one in found]
    chosen = [list(words)[:count] for words in candidates]
    for _ in range(_EXTRA_WORDS):
        for alike in _namesakes(chosen):
            shared = set.intersection(*(set(candidates[group]) for group in alike))
            for group in alike:
                taken = shared.union(chosen[group])
                chosen[group] += [word for word in candidates[group] if word not in taken][:1]
    if by_means:
        for alike in _namesakes(chosen):
            _double_arrows([chosen[g] for g in alike], [candidates[g] for g in alike])
    tied = {group for alike in _namesakes(chosen) for group in alike}
    return without_repeats(
        separator.join([*words, f"cluster {label}"] if group in tied or not words else words)
        for group, (words, label) in enumerate(zip(chosen, labels, strict=True))
    )


def _double_arrows(chosen: list[list[str]], strengths: list[dict[str, float]]) -> None:
    """Groups with the same words differ in degree: mark the one that leads by most in a word."""
    leads = []
    for word in chosen[0]:
        (second, _), (first, at) = sorted((own[word], at) for at, own in enumerate(strengths))[-2:]
        leads.append((first - second, at, word))
    if leads and max(leads)[0] > 0:
        _, at, word = max(leads)
        chosen[at][chosen[at].index(word)] += word[-1]


def _namesakes(chosen: list[list[str]]) -> list[list[int]]:
    by_words = defaultdict(list)
    for group, words in enumerate(chosen):
        by_words[frozenset(words)].append(group)
    return [groups for groups in by_words.values() if len(groups) > 1]


def without_repeats(names: Iterable[Any]) -> list[Any]:
    """A second ``a`` becomes ``a (2)``."""
    result = list(names)
    taken, seen = set(result), Counter[Any]()
    for at, name in enumerate(result):
        seen[name] += 1
        if seen[name] > 1:
            while (numbered := f"{name} ({seen[name]})") in taken:
                seen[name] += 1
            taken.add(numbered)
            result[at] = numbered
    return result
