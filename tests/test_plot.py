"""The matplotlib pictures."""

import inspect
import io
import itertools
import re
import tracemalloc

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from problems import blobs, planted_topics
from samples import papers
from scipy import sparse
from sklearn.exceptions import NotFittedError
from sparsom import SOM, Model, SOMClassifier, fit, plot

plt.switch_backend("agg")
GRIDS = pytest.mark.parametrize("grid", ["rect", "hex"])


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plt.close("all")


@pytest.fixture(scope="module")
def cars():
    """A table with names, labels, years and categories, and its model."""
    rng, kind = np.random.default_rng(0), np.arange(60) % 3
    table = pd.DataFrame(
        {
            "name": [f"car {at}" for at in range(60)],
            "kind": np.array(["van", "coupe", "truck"])[kind],
            "year": 1999 + 4 * kind,
            "price": 20_000 * (1 + kind) + rng.normal(0, 500, 60),
            "drv": np.array(["4", "f", "r"])[kind],
            "maker": [f"maker {at % 20}" for at in range(60)],
        }
    )
    return table, fit(table, label_column="kind", id_column="name", category=["drv", "maker"])


def ladder(grid="rect", shape=(2, 5), **settings):
    """Unit k has the single weight k."""
    weights = np.arange(float(np.prod(shape)))[:, None]
    return SOM.from_codebook(weights, shape, grid=grid, **settings)


def part(ax, gid):
    return next(collection for collection in ax.collections if collection.get_gid() == gid)


def texts(ax):
    return sorted(text.get_text() for text in ax.texts)


def keys(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def painted(ax, grid):
    """Which cells of a 2 x 5 map are not white, judged by the pixels alone."""
    for text in list(ax.texts):
        text.remove()
    ax.figure.canvas.draw()
    image = np.asarray(ax.figure.canvas.buffer_rgba())[..., :3]
    left, bottom, width, height = ax.bbox.bounds
    top, shift = len(image) - bottom - height, 0.5 * (grid == "hex")
    return [
        (row, col)
        for row, col in itertools.product(range(2), range(5))
        if image[
            int(top + height * (0.27 + 0.46 * row)),
            int(left + width * (col + 0.5 + shift * row) / (5 + shift)),
        ].min()
        < 250
    ]


@GRIDS
@pytest.mark.parametrize(("unit", "cell"), [(1, (0, 1)), (8, (1, 3))])
def test_a_unit_shows_at_its_row_and_column(grid, unit, cell):
    som, X = ladder(grid), [[float(unit)]] * 3
    for ax in plot.hits(som, X), plot.values(som, [1, 2, 3], X), plot.labels(som, list("aab"), X):
        assert painted(ax, grid) == [cell]
        assert len(part(ax, "empty").get_paths()) == 9
    ax = plot.rows(som, X)
    assert np.hypot(*(part(ax, "rows").get_offsets() - som.positions_[unit]).T).max() < 0.5
    assert ax.yaxis_inverted()


@GRIDS
def test_numbers_stay_with_their_units(grid):
    som = ladder(grid)
    for ax, numbers in (plot.u_matrix(som), som.u_matrix()), (plot.components(som, 0), range(10)):
        units = part(ax, "units")
        cells = np.array([path.vertices[:-1] for path in units.get_paths()])
        np.testing.assert_allclose(units.get_array(), np.ravel(numbers))
        np.testing.assert_allclose(cells.mean(axis=1), som.positions_, atol=1e-9)
        sides = np.linalg.norm(cells[0] - np.roll(cells[0], 1, axis=0), axis=1)
        np.testing.assert_allclose(sides, [3**-0.5] * 6 if grid == "hex" else [1] * 4)
        assert units.colorbar is not None
        assert ax.yaxis_inverted()


@pytest.mark.parametrize("toroidal", [False, True])
def test_a_border_runs_between_clusters(toroidal):
    som = SOM.from_codebook([[0.0], [0], [9], [9]], (1, 4), toroidal=toroidal)
    ax = plot.clusters(som, 2)
    np.testing.assert_allclose(part(ax, "borders").get_segments(), [[[1.5, -0.5], [1.5, 0.5]]])
    assert texts(ax) == ["0", "1"]


def test_the_clusters_of_a_rank_model_are_its_units():
    model = fit(papers(), model="rank", n_clusters=6)
    ax = plot.clusters(model)
    places = {text.get_text().partition(":")[0]: text.get_position()[0] for text in ax.texts}
    assert {number: round(x) for number, x in places.items()} == {str(at): at for at in range(6)}
    with pytest.raises(ValueError, match="6 units of a rank network are its clusters"):
        plot.clusters(model, 2)


@pytest.mark.parametrize("n_classes", [20, 105])
def test_many_classes_are_named_without_overlap(n_classes):
    som = ladder("hex", (30, 40))
    row, col = np.divmod(np.arange(1200), 40)
    down, across = (4, 5) if n_classes == 20 else (15, 7)
    codes = row * down // 30 * across + col * across // 40
    ax = plot.labels(som, [f"class {code}" for code in codes], som.used_codebook_)
    ax.figure.canvas.draw()
    assert len(ax.texts) == n_classes
    boxes = [text.get_window_extent() for text in ax.texts]
    assert not any(a.overlaps(b) for a, b in itertools.combinations(boxes, 2))
    for text in ax.texts:
        under = np.linalg.norm(som.positions_ - text.get_position(), axis=1).argmin()
        assert text.get_text() == f"class {codes[under]}"
    colors, (first, second) = part(ax, "units").get_facecolor(), som.grid_.edges()
    assert ((colors[first] == colors[second]).all(axis=1) == (codes[first] == codes[second])).all()


@pytest.mark.parametrize("picture", ["profiles", "counts", "glyphs"])
def test_long_names_and_large_numbers_have_room(picture):
    X, y = blobs()
    names = [f"{at} of the measurements that have a very long name" for at in range(X.shape[1])]
    frame = pd.DataFrame(X * 1e9, columns=names)
    som = SOM((14, 20), random_state=0).fit(frame)
    by = [[names[label] for label in y]] if picture == "counts" else []
    ax = getattr(plot, picture)(som, *by, frame)
    ax.figure.draw_without_rendering()
    drawn, paper = ax.figure.get_tightbbox(), ax.figure.bbox_inches
    assert paper.contains(*drawn.min)
    assert paper.contains(*drawn.max)
    boxes = [text.get_window_extent() for text in ax.texts]
    assert not any(a.overlaps(b) for a, b in itertools.combinations(boxes, 2))
    if picture == "glyphs":
        assert ax.bbox.width / ax.figure.dpi / 20 > 0.4  # inches for a fan
    else:
        assert ax.images[0].colorbar is not None


@pytest.mark.parametrize("name", [name for name in plot.__all__ if name.islower()])
def test_a_docstring_has_every_argument_with_its_default(name):
    call = getattr(plot, name)
    listed, returned = inspect.getdoc(call).split("\nReturns\n")
    types = dict(re.findall(r"(?m)^(\w+) : (.*)", listed))
    parameters = inspect.signature(call).parameters
    assert list(types) == list(parameters)
    for own in parameters.values():
        default = "" if own.default is own.empty else repr(own.default).replace("'", '"')
        assert types[own.name].partition(", default=")[2] == default
    assert " : " in returned


def test_text_stays_literal():
    names = ["$x_1$", "_x", r"$\broken{$"]
    X = pd.DataFrame(np.eye(3).repeat(5, axis=0), columns=names)
    y = np.repeat(names, 5)
    som = SOM.from_codebook(X[::5], (1, 3))
    pictures = [
        [plot.labels(som, y, X)],
        [plot.rows(som, X[::5], labels=names, row_names=names)],
        [plot.terms(som, X)],
        plot.components(som, names),
        [plot.values(som, X[name], X) for name in names],
    ]
    for axes in pictures:
        svg = io.StringIO()
        with plt.rc_context({"svg.fonttype": "none"}):
            for ax in axes:
                ax.figure.savefig(svg, format="svg")
        assert all(f">{name}</text>" in svg.getvalue() for name in names)
    assert [text.get_text() for text in pictures[0][0].get_legend().get_texts()] == sorted(names)


@pytest.mark.parametrize("gap", [None, np.nan, pd.NA])
def test_missing_labels_are_left_out(gap):
    som, X = ladder(), [[1.0], [2.0]]
    assert painted(plot.labels(som, ["a", gap], X), "rect") == [(0, 1)]
    assert texts(plot.rows(som, X, labels=[gap, gap])) == []
    assert texts(plot.labels(som, [gap, gap], X)) == []


def test_a_classifier_draws_on_the_given_axes():
    X, y = blobs()
    model = SOMClassifier((4, 6), random_state=0).fit(X, y)
    calls = {plot.values: [y], plot.components: [2], plot.clusters: [3], plot.terms: [X]}
    calls |= dict.fromkeys([plot.u_matrix, plot.hits, plot.labels, plot.rows, plot.history], ())
    for call, arguments in calls.items():
        ax = plt.subplots()[1]
        assert call(model, *arguments, ax=ax) is ax
        assert ax.has_data()
    np.testing.assert_array_equal(ax.lines[0].get_ydata(), model.som_.history_)
    assert texts(plot.labels(model)) == ["0", "1", "2", "3"]


def test_a_model_draws_the_labels_of_its_data(cars, tmp_path, monkeypatch):
    table, model = cars
    monkeypatch.chdir(tmp_path)
    for file in ("cars.csv", "drv"):
        table.to_csv(file, index=False)
    assert keys(plot.labels(model, X=table)) == ["coupe", "truck", "van"]
    for data in (table, "cars.csv", tmp_path / "cars.csv", model.read(table)):
        assert keys(plot.labels(model, data)) == ["coupe", "truck", "van"]
    assert keys(plot.labels(model, "drv", table)) == ["4", "f", "r"]
    assert keys(plot.labels(model, table[["drv"]])) == ["4", "f", "r"]
    with pytest.raises(ValueError, match="column 'drv', pass the data as X"):
        plot.labels(model, "drv")
    with pytest.raises(ValueError, match=r"Pass the data as X .* column 'kind'"):
        plot.labels(model)
    with pytest.raises(ValueError, match="X has no labels"):
        plot.labels(model, table.drop(columns="kind"))


def test_a_model_names_and_colours_few_rows(cars):
    table, model = cars
    ax = plot.rows(model, table)
    assert keys(ax) == ["coupe", "truck", "van"]
    assert 45 <= len(ax.texts) == len(set(texts(ax)) & set(table.name))
    ax.figure.draw_without_rendering()
    boxes = [text.get_window_extent() for text in ax.texts]
    assert not any(a.overlaps(b) for a, b in itertools.combinations(boxes, 2))
    dots = dict(
        zip(table.name, ax.transData.transform(part(ax, "rows").get_offsets()), strict=True)
    )
    for text, box in zip(ax.texts, boxes, strict=True):
        assert box.padded(8).contains(*dots[text.get_text()])
    for ax in plot.rows(model, table, row_names=False), plot.rows(model, pd.concat([table] * 3)):
        assert texts(ax) == ["coupe", "truck", "van"]


def test_a_model_names_its_clusters_alike_in_all_pictures(cars):
    table, model = cars
    names = [f"{at}: {name}" for at, name in enumerate(model.clusters(table, 3)["name"])]
    assert texts(plot.clusters(model, 3)) == [name.replace(", ", "\n") for name in names]
    untallied = Model(model.estimator, model.recipe, model.scaling)
    assert texts(plot.clusters(untallied, 3)) == ["0", "1", "2"]
    for ax in (
        plot.profiles(model, table, 3),
        plot.counts(model, table.kind, None, 3),
        plot.counts(untallied, "kind", table, 3),
    ):
        assert [label.get_text() for label in ax.get_yticklabels()] == names


def test_a_name_never_crowds_out_a_number(cars):
    shown = texts(plot.clusters(cars[1], 8, ax=plt.subplots(figsize=(2.5, 2.5))[1]))
    assert sorted(int(text.partition(":")[0]) for text in shown) == list(range(8))
    assert any(text.isdigit() for text in shown)


@pytest.mark.parametrize(
    ("number", "written"),
    [(0.25, "0.25"), (1999, "1999"), (-9999, "-9999"), (9999.6, "10,000"), (-123456, "-123,456")],
)
def test_digits_are_grouped_from_ten_thousand_on(number, written):
    X = np.full((4, 1), float(number))
    som = SOM.from_codebook([[number], [number + 1.0]], (1, 2))
    assert texts(plot.profiles(som, X, 1)) == [written]
    assert keys(plot.glyphs(som, X)) == [f"column 0: {written} to {written}"]


def test_a_colour_bar_groups_digits_too():
    ax = plot.components(SOM.from_codebook([[0.0], [12_000]], (1, 2)), 0)
    ticks = {tick.get_text() for tick in part(ax, "units").colorbar.ax.get_yticklabels()}
    assert {"0", "12,000"} <= ticks
    assert ticks & {"6000", "8000"}


def test_a_column_of_categories_has_a_plane_for_each_value(cars):
    model = cars[1]
    weights = dict(zip(model.feature_names_in_, model.codebook_.T, strict=True))
    axes = plot.components(model, ["year", "drv"])
    assert [ax.get_title() for ax in axes] == ["year", "drv=4", "drv=f", "drv=r"]
    np.testing.assert_allclose(part(axes[2], "units").get_array(), weights["drv=f"])
    assert plot.components(model, "drv=f").get_title() == "drv=f"
    ranges = {name: np.ptp(plane) for name, plane in weights.items() if name.startswith("maker=")}
    shown = [ranges.pop(ax.get_title()) for ax in plot.components(model, "maker")]
    assert len(shown) == 16
    assert min(shown) >= max(ranges.values())


def test_a_table_is_named_by_its_unusual_columns():
    X = np.array([[1, 5, 0.1], [1, np.nan, 0.1], [9, 5, 0.1], [9, 5, 0.1]])
    ax = plot.terms(SOM.from_codebook(X[[0, 2]], (1, 2)), X, ["age", "size", "constant"])
    assert [text.get_text() for text in ax.texts] == ["age ↓", "age ↑"]


def test_very_wide_data_stays_sparse():
    X = planted_topics(4)[0]
    X = sparse.csr_array((X.data, X.indices * 6000, X.indptr), shape=(X.shape[0], 2**22))
    som = SOM((4, 5), metric="cosine", random_state=0).fit(X)
    plot.hits(som)  # loads the fonts
    tracemalloc.start()
    named, unused = plot.terms(som, X, n_clusters=4, n_terms=1), plot.components(som, 1)
    page = plot.explore(som, X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 60e6
    narrow = X[:, np.unique(X.indices)]
    assert len(page.html) < len(plot.explore(SOM((4, 5)).fit(narrow), narrow).html) + 5000
    assert [int(text.split()[1]) % 6000 for text in texts(named)] == [0] * 4
    assert not part(unused, "units").get_array().any()
    assert len(plot.components(som)) == 16


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda som: plot.components(som, 1), "outside 0 to 0"),
        (lambda som: plot.components(som, "a"), "pass feature_names"),
        (lambda som: plot.components(som, "a", feature_names=["b"]), "No column is named"),
        (lambda som: plot.components(som, [0, 0], ax=plt.gca()), "needs 2 axes"),
        (lambda som: plot.labels(som), "Pass labels"),
        (lambda som: plot.labels(som, [1, 2], [[0.0]]), "each of 1 rows"),
        (lambda som: plot.terms(som, [[0.0]], features=np.eye(2)), "features has 2 rows"),
    ],
)
def test_mistakes_are_explained(call, message):
    with pytest.raises(ValueError, match=message):
        call(ladder())


@pytest.mark.parametrize("model", [SOM(), SOMClassifier()])
def test_an_unfitted_model_is_refused(model):
    with pytest.raises(NotFittedError):
        plot.hits(model)
