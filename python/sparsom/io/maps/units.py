"""Weights between the trained units and the user's, in decimals so that no digit is lost.

In floats, adding a column's center would round away the last digits of a weight.
"""

from decimal import MAX_PREC, Context, Decimal

import numpy as np

from sparsom._types import Array

_EXACT = Context(prec=MAX_PREC)
#: One digit more than a float of each size in bytes needs to read back exactly.
_ENOUGH = {4: Context(prec=10), 8: Context(prec=18)}
_QUOTIENT = Context(prec=30)


class UserUnits:
    def __init__(self, center: Array, scale: Array) -> None:
        self._centers = [Decimal(repr(number)) for number in center.tolist()]
        self._scales = [Decimal(repr(number)) for number in scale.tolist()]

    def words(self, weights: Array) -> list[str]:
        """``weights * scale + center``, as text."""
        multiply = _ENOUGH[weights.itemsize].multiply
        return [
            f"{_EXACT.add(multiply(Decimal(weight), scale), center) if weight else center:g}"
            for weight, center, scale in zip(
                weights.tolist(), self._centers, self._scales, strict=True
            )
        ]

    def weights(self, words: list[str]) -> Array:
        """The inverse of ``words``, in float64."""
        return np.array(
            [
                float(_QUOTIENT.divide(_QUOTIENT.subtract(Decimal(word), center), scale))
                for word, center, scale in zip(words, self._centers, self._scales, strict=True)
            ]
        )
