"""What is asked of a network about one block of rows. A cluster's workers run the same code."""

from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from sparsom._data.rows import Rows, all_missing, suits_expansion
from sparsom._engines.base import Engine, LastUpdate, Update
from sparsom._model.network import Network
from sparsom._sources.local import Source
from sparsom._support.machine import require_memory
from sparsom._types import Array, Indices, Matrix
from sparsom.reference import UnitSums


class BlockReport(NamedTuple):
    error_sum: float
    #: Only if a leave-one-out search needs them.
    winners: Indices | None
    may_defer: bool


@dataclass(frozen=True)
class Searcher:
    network: Network
    backend: str
    n_threads: int | None

    @classmethod
    def on(cls, source: Source, network: Network, estimator: Any) -> "Searcher":
        """Dask already runs a task on every core, so there each gets one thread by default."""
        one_each = source.distributed and estimator.n_threads is None
        return cls(network, estimator.backend, 1 if one_each else estimator.n_threads)

    @property
    def engine(self) -> Engine:
        return self.network.engine(self.backend, self.n_threads)

    def rows(self, block: Matrix | Rows) -> Rows:
        return block if isinstance(block, Rows) else self.network.rows(block)

    def winners(self, block: Matrix | Rows) -> Indices:
        return self.engine.winners(self.rows(block))[1]

    def nearest(
        self, block: Matrix, count: int, eligible: Array | None, mark_blank: bool
    ) -> tuple[Array, Indices]:
        distances, units = self.network.nearest(self.engine, block, count, eligible)
        if mark_blank:
            # Only a row at distance 0, or 1 for the cosine, can be without any value.
            suspects = np.flatnonzero(distances[:, 0] == (self.network.metric == "cosine"))
            distances[suspects[all_missing(block[suspects], axis=1)]] = np.nan
        return distances, units

    def nearest_in(
        self, source: Source, count: int, eligible: Array | None = None, mark_blank: bool = False
    ) -> tuple[Array, Indices]:
        require_memory(16 * count * source.shape[0], "The result", "Pass fewer rows at a time.")
        found = source.map(
            partial(self.nearest, count=count, eligible=eligible, mark_blank=mark_blank)
        )
        return joined([distances for distances, _ in found]), joined([units for _, units in found])

    def distances(self, block: Matrix) -> Array:
        return self.network.distances(self.engine, block)

    def batch_step(
        self,
        block: Matrix | Rows,
        own: tuple[Array | None, BlockReport | None],
        last: tuple[Update, Array] | None,
        keep_winners: bool,
    ) -> tuple[UnitSums, BlockReport]:
        """Find the block's winners and add up its rows. ``own`` has its weights and last report."""
        rows, (weights, before), without = self.rows(block), own, None
        if before is not None and before.winners is not None and last is not None:
            without = LastUpdate(before.winners.astype(np.int64), weights, *last)
        distances, winners = self.engine.winners(rows, without)
        if before is None:
            rows.check_trainable()
            may_defer = rows.mostly_zero and rows.matrix.shape[1] > 1000 and suits_expansion(rows)
        else:
            may_defer = before.may_defer
        error_sum = float(np.sum(distances if weights is None else distances * weights))
        kept = winners.astype(np.min_scalar_type(self.network.n_units)) if keep_winners else None
        return self.engine.unit_sums(rows, winners, weights), BlockReport(
            error_sum, kept, may_defer
        )


def joined(parts: list[Array]) -> Array:
    return parts[0] if len(parts) == 1 else np.concatenate(parts)
