"""Colours that stay apart for colour-blind readers."""

import numpy as np

from sparsom._types import Array, Matrix

# From the schemes of Okabe and Ito, and of Paul Tol.
_FEW = "56B4E9 E69F00 009E73 F0E442 0072B2 D55E00 CC79A7 999999"
_MORE = "332288 882255 99DDFF FFAABB 44BB99 BBCC33 117733 AA4499 EE8866 DDCC77 999933 CC6677"
PALETTE = np.array([list(bytes.fromhex(color)) for color in f"{_FEW} {_MORE}".split()]) / 255
#: Up to this many classes can be told apart by colour alone.
DISTINCT = len(_FEW.split())
_SWAP_ROUNDS = 3


def class_colors(contacts: Matrix) -> Array:
    """RGB for each class, from a sparse table of how much each pair touches."""
    classes = np.arange(contacts.shape[0])
    chosen = classes % len(PALETTE)
    if len(classes) <= DISTINCT:
        return np.asarray(PALETTE[chosen])
    # Only lightness and blue against yellow count, as red against green is what most often fails.
    seen = PALETTE @ np.array([[0.45, 0.9, 0.15], [-0.4, -0.4, 0.8]]).T
    likeness = 1 / (0.001 + ((seen[:, None] - seen) ** 2).sum(axis=-1))
    # Classes swap colours where that makes neighbours less alike.
    for code in np.tile(np.flatnonzero(contacts.sum(axis=1)), _SWAP_ROUNDS):
        clash, own = contacts @ likeness[chosen], chosen[code]
        change = clash[code, chosen] + clash[:, own] - clash[code, own] - clash[classes, chosen]
        change += 2 * contacts[[code]].toarray()[0] * (likeness[own, chosen] - likeness[own, own])
        other = change.argmin()
        chosen[[code, other]] = chosen[[other, code]]
    return np.asarray(PALETTE[chosen])


def to_hex(colors: Array) -> list[str]:
    return ["#" + color.tobytes().hex() for color in (colors * 255).round().astype(np.uint8)]
