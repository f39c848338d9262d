"""Data for the tests: Hypothesis strategies and a few fixed sets."""

import os
from dataclasses import dataclass
from unittest import mock

import numpy as np
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse
from sparsom import _native, reference
from sparsom._backends.choice import choose_backend
from sparsom._backends.weights import DenseWeights
from sparsom._data.layout import Layout
from sparsom._data.rows import Rows
from sparsom._metric import metric_named
from sparsom.grid import Grid, Neighborhood
from sparsom.reference.search import direct_distances

RUST, NUMPY = choose_backend("rust", 2), choose_backend("numpy", 2)

# Around the widths of vectors, groups, tiles and strips.
SHAPES = [(1, 1), (1, 2), (5, 1), (3, 5), (4, 4), (1, 17), (4, 8), (3, 11), (8, 8), (5, 13)]
SHAPES += [(9, 9), (8, 16), (3, 43), (6, 45)]
WIDTHS = [1, 2, 5, 6, 7, 8, 9, 16, 25, 63, 64, 65, 130]
HEIGHTS = [1, 2, 5, 6, 7, 13, 47, 49, 100, 300]
RADII = st.sampled_from([0.0, 0.5, 0.9, 1.0, 1.5, 2.0, 3.3, 8.0, 100.0])


@dataclass
class Problem:
    X: np.ndarray
    codebook: np.ndarray
    neighborhood: Neighborhood
    metric: str
    as_csr: bool
    simd: str
    rng: np.random.Generator

    @property
    def rows(self):
        return Rows.of(sparse.csr_array(self.X) if self.as_csr else self.X, self.X.dtype)

    @property
    def eps(self):
        return float(np.finfo(self.X.dtype).eps)

    @property
    def layout(self):
        return Layout(np.arange(self.X.shape[1]), self.X.shape[1], self.X.dtype)

    def weights(self):
        return DenseWeights.holding(self.codebook, metric_named(self.metric))

    def influence(self, winners, radius):
        around = self.neighborhood
        kind = "bubble" if around.bubble else "gaussian"
        return reference.influence(around.grid, winners, radius, kind, around.sigma_ratio)

    def on_its_simd_level(self):
        return mock.patch.dict(os.environ, SPARSOM_SIMD=self.simd)


@st.composite
def neighborhoods(draw, shapes=SHAPES):
    rows, cols = draw(st.sampled_from(shapes))
    hexagonal = draw(st.booleans())
    toroidal = draw(st.booleans()) and not (hexagonal and rows % 2)
    bubble, sigma_ratio = draw(st.booleans()), draw(st.sampled_from([0.1, 0.3, 1.0]))
    return Neighborhood(Grid(rows, cols, hexagonal, toroidal), bubble, sigma_ratio)


@st.composite
def problems(
    draw,
    hostile=True,
    missing=True,
    widths=WIDTHS,
    densities=(0.05, 0.2, 0.6, 1.0),
    shapes=SHAPES,
    heights=HEIGHTS,
):
    """Rows and units. Hostile ones have offsets, mixed scales, outliers, ties and near-ties."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    neighborhood = draw(neighborhoods(shapes))
    n_rows, width = draw(st.sampled_from(heights)), draw(st.sampled_from(widths))
    n_units, dtype = neighborhood.grid.n_units, draw(st.sampled_from([np.float32, np.float64]))
    X, codebook = rng.normal(size=(n_rows, width)), rng.normal(size=(n_units, width))
    kinds = ["offset", "scales", "outlier", "copies", "near", "zero unit"]
    traits = draw(st.sets(st.sampled_from(kinds))) if hostile else ()
    if "offset" in traits:
        X, codebook = X + 1e4, codebook + 1e4
    if "scales" in traits:
        scales = 10.0 ** rng.integers(-4, 5, width)
        X, codebook = X * scales, codebook * scales
    X *= rng.random(X.shape) < draw(st.sampled_from(densities))
    X[rng.random(n_rows) < 0.1] = 0
    X[rng.random(n_rows) < 0.1] = X[0]
    X[:, rng.random(width) < 0.1] = 0
    if "copies" in traits:
        codebook[::2] = X[rng.integers(n_rows, size=len(codebook[::2]))]
    if "near" in traits:
        noise = rng.integers(-2, 3, codebook.shape) * np.finfo(dtype).eps
        codebook = codebook[rng.integers(min(3, n_units), size=n_units)] * (1 + noise)
    if "outlier" in traits:
        codebook[-1] *= 1e5
    if "zero unit" in traits:
        codebook[0] = 0
    if missing and draw(st.integers(0, 3)) == 0:
        X[rng.random(X.shape) < 0.15] = np.nan
    metric = draw(st.sampled_from(["euclidean", "cosine"]))
    as_csr, simd = draw(st.booleans()), draw(st.sampled_from(_native.simd_levels()))
    return Problem(X.astype(dtype), codebook.astype(dtype), neighborhood, metric, as_csr, simd, rng)


def blobs(n_rows=600, width=8, seed=0, dtype=np.float64):
    """Four clusters, and the cluster of each row."""
    rng = np.random.default_rng(seed)
    labels = rng.integers(4, size=n_rows)
    centers = np.random.default_rng(99).normal(size=(4, width)) * 4
    return (centers[labels] + rng.normal(size=(n_rows, width))).astype(dtype), labels


def cloud(n_rows, width):
    """Rows that reach every unit. Tight clusters make equal units, and rounding picks one."""
    return np.random.default_rng(0).normal(size=(n_rows, width)) * 0.8 ** np.arange(width) + 0.5


def planted_topics(n_topics, n_rows=1000, width=600, seed=0, imbalance=4):
    """Word counts: topics of unequal size with 25 terms each, and 80% of words on topic."""
    rng = np.random.default_rng(seed)
    shares = np.geomspace(1, imbalance, n_topics)
    topics = rng.choice(n_topics, n_rows, p=shares / shares.sum())
    terms = np.array([rng.choice(width, 25, replace=False) for _ in range(n_topics)])
    rows = np.repeat(np.arange(n_rows), np.ceil(rng.lognormal(np.log(30), 0.6, n_rows)).astype(int))
    on_topic = terms[topics[rows], rng.integers(25, size=len(rows))]
    words = np.where(rng.random(len(rows)) < 0.8, on_topic, rng.integers(width, size=len(rows)))
    return sparse.csr_array((np.ones(len(rows), "f4"), (rows, words)), (n_rows, width)), topics


def documents(n_rows=600, width=4000, words=40, seed=0, dtype=np.float64):
    """Sparse rows with Zipf-like word frequencies in five topics, and the topic of each."""
    rng = np.random.default_rng(seed)
    topics = rng.integers(5, size=n_rows)
    ranks = (width ** rng.random((n_rows, words))).astype(int)
    columns = (ranks + topics[:, None] * (width // 5) * (ranks > 5)) % width
    at = (np.repeat(np.arange(n_rows), words), columns.ravel())
    X = sparse.csr_array((rng.random(n_rows * words) + 0.5, at), shape=(n_rows, width))
    return X.astype(dtype), topics


def true_distances(problem, codebook=None):
    weights = (problem.codebook if codebook is None else codebook).astype(float)
    return np.array([direct_distances(x.astype(float), weights, problem.metric) for x in problem.X])


def assert_same_distances(problem, found, true, rtol=1e-6):
    """A cosine distance is a difference from 1, so its rounding is absolute."""
    assert_allclose(found, true, rtol=rtol, atol=1e-7 if problem.metric == "cosine" else 0)


def assert_same_weights(problem, found, expected, roundings):
    scale = np.abs(np.vstack([problem.codebook, np.nan_to_num(problem.X)])).max(axis=0)
    scale = 1 if problem.metric == "cosine" else np.maximum(scale, 1e-30)
    assert_allclose(found / scale, expected / scale, rtol=0, atol=roundings * problem.eps + 1e-12)


def pick(table, units):
    return np.take_along_axis(table, units.reshape(len(table), -1), axis=1)
