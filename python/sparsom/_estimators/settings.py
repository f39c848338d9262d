"""The parameters of a map, and what they mean for training."""

from collections.abc import Callable
from functools import wraps
from itertools import takewhile
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from sparsom._data.training_set import TrainingSet
from sparsom._support import parameters as check
from sparsom._training import stages
from sparsom._training.plan import MOST_EPOCHS, Plan, Schedule
from sparsom._types import Data
from sparsom.grid import Grid, Neighborhood

#: ``shape="auto"`` keeps dense weights below this. It is fixed, so that every machine agrees.
AUTO_SHAPE_BYTES = 2**30
END_RADIUS = 1.5
#: It reaches no neighbour, so each unit is the mean of its own rows.
OWN_ROWS_RADIUS = Schedule(0.5, 0.5)


def shape_as_one_pair[**Arguments](init: Callable[Arguments, None]) -> Callable[Arguments, None]:
    """Make a constructor answer ``SOM(10, 10)``, as other libraries have it, with what to write.

    Keywords are left for ``fit`` to check, as ``clone`` and scikit-learn's searches expect.
    """

    @wraps(init)
    def checked(*args: Arguments.args, **keywords: Arguments.kwargs) -> None:
        if sides := list(takewhile(lambda side: isinstance(side, Integral), args[1:])):
            name, (rows, cols) = type(args[0]).__name__, (sides * 2)[:2]
            rest = " The number of features comes from X." if len(sides) > 2 else ""
            raise TypeError(f"The shape is one pair: write {name}(({rows}, {cols})).{rest}")
        init(*args, **keywords)

    return checked


class MapSettings(BaseEstimator):  # type: ignore[misc]
    @shape_as_one_pair
    def __init__(
        self,
        shape: tuple[int, int] | str = "auto",
        *,
        algorithm: str = "batch",
        epochs: int = 20,
        radius: tuple[float, float] | None = None,
        radius_decay: str = "exponential",
        sigma_ratio: float = 0.3,
        learning_rate: tuple[float, float] = (0.5, 0.0),
        neighborhood: str = "gaussian",
        grid: str = "rect",
        toroidal: bool = False,
        metric: str = "euclidean",
        init: str | Data = "pca",
        leave_one_out: bool = True,
        coarse_to_fine: bool | str = "auto",
        search: str = "exact",
        shuffle: bool = True,
        backend: str = "rust",
        n_threads: int | None = None,
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self.shape = shape
        self.algorithm = algorithm
        self.epochs = epochs
        self.radius = radius
        self.radius_decay = radius_decay
        self.sigma_ratio = sigma_ratio
        self.learning_rate = learning_rate
        self.neighborhood = neighborhood
        self.grid = grid
        self.toroidal = toroidal
        self.metric = metric
        self.init = init
        self.leave_one_out = leave_one_out
        self.coarse_to_fine = coarse_to_fine
        self.search = search
        self.shuffle = shuffle
        self.backend = backend
        self.n_threads = n_threads
        self.random_state = random_state
        self.verbose = verbose

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags

    def _sk_visual_block_(self) -> Any:
        """scikit-learn's box in a notebook, with the fitted grid under the name."""
        # This is private. Should it move, scikit-learn catches the error and draws its plain box.
        from sklearn.utils._repr_html.estimator import _VisualBlock

        grid = getattr(getattr(self, "som_", self), "grid_", None)
        name, caption = type(self).__name__, None if grid is None else _caption(grid)
        return _VisualBlock(
            "single", self, names=name, name_details=str(self), name_caption=caption
        )

    def _map_parameters(self) -> dict[str, Any]:
        """Those that a ``SOM`` takes."""
        return {name: getattr(self, name) for name in MapSettings._get_param_names()}

    def _make_grid(self, data: TrainingSet | None = None, least_units: int = 1) -> Grid:
        """Only ``shape="auto"`` needs the data, and heeds ``least_units``."""
        hexagonal = check.choice("grid", self.grid, "rect", "hex") == "hex"
        toroidal = check.flag("toroidal", self.toroidal)
        if data is None or not (isinstance(self.shape, str) and self.shape == "auto"):
            return Grid(*check.grid_shape(self.shape), hexagonal, toroidal)
        if not isinstance(self.init, str):
            raise ValueError("With an array as init, give the shape too.")
        n_units, layout = (
            max(5 * float(np.sqrt(max(data.n_not_blank, 1))), least_units),
            data.layout,
        )
        is_uniform = self.init == "uniform"
        if is_uniform or self.algorithm != "batch" or not data.is_sparse:  # the weights are dense
            n_units = min(n_units, AUTO_SHAPE_BYTES / (len(layout.columns) * layout.dtype.itemsize))
        step = 2 if hexagonal and toroidal else 1
        rows = step * max(round(np.sqrt(0.75 * n_units) / step), 1)
        return Grid(rows, max(int(n_units / rows), 1), hexagonal, toroidal)

    def _may_start_on_centers(self) -> bool:
        """Whether the start and the radius of a batch map are left to us."""
        is_pca = isinstance(self.init, str) and self.init == "pca"
        return is_pca and self.radius is None and self.algorithm == "batch"

    def _make_stages(self, plan: Plan, data: TrainingSet) -> list[stages.Stage]:
        """The epochs of batch training."""
        wanted = self.coarse_to_fine
        if isinstance(wanted, str):
            is_ours = isinstance(self.init, str) and self.radius is None
            wanted = is_ours and stages.saves_time(plan.neighborhood.grid, data)
        return stages.coarse_to_fine_stages(plan, data) if wanted else stages.plain_stages(plan)

    def _make_plan(self, grid: Grid) -> Plan:
        check.choice("algorithm", self.algorithm, "batch", "online")
        check.choice("search", self.search, "exact", "approximate")
        if isinstance(self.coarse_to_fine, str):
            check.choice("coarse_to_fine", self.coarse_to_fine, "auto")
        elif check.flag("coarse_to_fine", self.coarse_to_fine) and self.algorithm != "batch":
            raise ValueError("coarse_to_fine=True needs algorithm='batch'.")
        decay = check.choice("radius_decay", self.radius_decay, "linear", "exponential")
        bubble = check.choice("neighborhood", self.neighborhood, "gaussian", "bubble") == "bubble"
        radius = self.radius
        if radius is None:
            radius = (max(0.5 * max(grid.rows, grid.cols), END_RADIUS), END_RADIUS)
        return Plan(
            check.count("epochs", self.epochs, MOST_EPOCHS),
            Neighborhood(grid, bubble, check.positive("sigma_ratio", self.sigma_ratio)),
            Schedule(*check.start_and_end("radius", radius, 1e9), decay == "exponential"),
            Schedule(*check.start_and_end("learning_rate", self.learning_rate, 1)),
            check.flag("shuffle", self.shuffle),
            check.flag("leave_one_out", self.leave_one_out),
        )


def _caption(grid: Grid) -> str:
    kind = "hex" if grid.hexagonal else "rect"
    return f"{grid.rows} x {grid.cols} {kind} {'torus' if grid.toroidal else 'grid'}"
