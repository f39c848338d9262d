"""Words for what sets groups apart, and names that tell them from each other."""

import math
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from sparsom._analysis.contrasts import ClassFeatures, Feature
from sparsom._types import Array

#: A name has this many words, and a few more if another group would have the same ones.
NAME_WORDS = 2
_EXTRA_WORDS = 2
#: The words of a name are chosen from the best few of this many.
CANDIDATES = 50
_BEST = 10
#: Shares of rows below this are all about equally rare.
_RARE = 0.002
#: Forms of a word share this many first letters, and one has at most an ending more.
_STEM_LETTERS = 4
_ENDING_LETTERS = 3


def words_for(
    found: ClassFeatures, names: Array | None, by_means: bool, count: int
) -> dict[str, float]:
    """Each with its strength, strongest first. ``found`` names its features by their column."""
    features = found.positive + found.negative if by_means else found.positive
    words: dict[str, float] = {}
    for feature in sorted(features, key=lambda f: (-abs(f.score), f.name))[:count]:
        words.setdefault(word_for(feature, names, by_means), abs(feature.score))
    return words


def word_for(feature: Feature, names: Array | None, by_means: bool) -> str:
    word = f"column {feature.name}" if names is None else str(names[feature.name])
    return f"{word} {'↑' if feature.score > 0 else '↓'}" if by_means else word


def distinct_names(
    found: list[ClassFeatures],
    names: Array | None,
    by_means: bool,
    labels: Sequence[Any],
    count: int = NAME_WORDS,
    separator: str = ", ",
) -> list[str]:
    """A name for each group. The same words in another order are no new name."""
    if by_means:
        found = list(map(_of_most_rows, found))
    else:
        found = [one._replace(positive=list(map(_by_rarity, one.positive))) for one in found]
    best = max(count, _BEST)
    if by_means or names is None:
        candidates = [words_for(one, names, by_means, best) for one in found]
    else:
        ranked = (words_for(one, names, by_means, len(one.positive)) for one in found)
        candidates = [_one_per_stem(words, best) for words in ranked]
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


def _of_most_rows(found: ClassFeatures) -> ClassFeatures:
    """A rare category moves a mean far, but makes a poor name for the many rows that lack it."""
    high, low = ([one for one in side if one.majority] for side in (found.positive, found.negative))
    return found._replace(positive=high, negative=low) if high or low else found


def _by_rarity(feature: Feature) -> Feature:
    """A word that other groups use too, such as "people", makes a poor name, however common."""
    elsewhere = feature.share - feature.score
    ratio = (feature.share + _RARE) / (elsewhere + _RARE)
    return feature._replace(score=feature.score * math.log(ratio))


def _one_per_stem(words: dict[str, float], count: int) -> dict[str, float]:
    kept: dict[str, float] = {}
    for word, strength in words.items():
        if len(kept) < count and not any(_share_stem(word, other) for other in kept):
            kept[word] = strength
    return kept


def _share_stem(one: str, other: str) -> bool:
    """A rule for any language with endings. Codes, such as those of genes, have no stems."""
    shorter, longer = sorted((one, other), key=len)
    if len(longer) == len(shorter) == 2 and not longer.isascii():  # pairs from one long word
        return one[1] == other[0] or other[1] == one[0]
    differences = (at for at, letter in enumerate(shorter) if letter != longer[at])
    stem = shorter[: next(differences, None)]
    if not (stem and _is_word(one) and _is_word(other)):
        return False
    if len(stem) < _STEM_LETTERS:  # "car" and "cars", but not "carpet"
        return len(stem) == _STEM_LETTERS - 1 and stem == shorter == longer[:-1]
    return len(shorter) - len(stem) <= min(_ENDING_LETTERS, len(stem) - 1)


def _is_word(name: str) -> bool:
    """Whether it has only small letters, letters without case, and their marks."""
    return all(unicodedata.category(c) in ("Ll", "Lo", "Lm", "Mn", "Mc") for c in name)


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
