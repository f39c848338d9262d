"""What to train, and how the radius and the learning rate fall meanwhile."""

from dataclasses import dataclass

import numpy as np

from sparsom._types import Array
from sparsom.grid import Neighborhood

#: More than this is a mistake, such as a count of steps, and would never end.
MOST_EPOCHS = 1_000_000


@dataclass(frozen=True)
class Schedule:
    """Runs from ``start`` to ``end`` as progress runs from 0 to 1."""

    start: float
    end: float
    exponential: bool = False

    def __post_init__(self) -> None:
        if self.exponential and self.start != self.end and min(self.start, self.end) == 0:
            raise ValueError(
                "An exponential decay cannot start or end at 0. "
                "Use a positive radius, or radius_decay='linear'."
            )

    def at(self, progress: Array) -> Array:
        if self.exponential and self.start != self.end:
            values = self.start * (self.end / self.start) ** progress
        else:
            values = self.start + (self.end - self.start) * progress
        return np.asarray(np.clip(values, min(self.start, self.end), max(self.start, self.end)))


@dataclass(frozen=True)
class Plan:
    epochs: int
    #: Which units move: those around the winner on a grid, or this many of the nearest.
    rule: Neighborhood | int
    radius: Schedule
    learning_rate: Schedule
    shuffle: bool
    leave_one_out: bool = False

    @property
    def neighborhood(self) -> Neighborhood:
        assert isinstance(self.rule, Neighborhood), "only a map has one"
        return self.rule
