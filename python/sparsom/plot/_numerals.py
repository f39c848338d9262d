"""How the pictures write a number."""

#: Smaller numbers have no commas, so that years look like years.
GROUPED_FROM = 10_000
#: From here on, the digits are too many to read.
_EXPONENT_FROM = 1e15


def numeral(number: float, digits: int = 3) -> str:
    """With that many significant digits, or as a whole number if that has more."""
    if not 10**digits - 0.5 <= abs(number) < _EXPONENT_FROM:
        return f"{number:.{digits}g}"
    return f"{number:,.0f}" if abs(round(number)) >= GROUPED_FROM else f"{number:.0f}"
