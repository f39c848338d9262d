"""AnnData: in memory, as .h5ad or as Zarr. Of a file, only what is used is read."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from sparsom._data import sources
from sparsom._support.extras import require
from sparsom._types import Matrix
from sparsom.io.columns import LABEL_NAMES, find_column, find_group, listed
from sparsom.io.dataset import Dataset, Options
from sparsom.io.frames.readers import from_frame
from sparsom.io.matrices import checked, measure_of
from sparsom.io.signatures import is_compressed, seekable


@dataclass
class _Annotations:
    """The two tables of an AnnData, without its matrices."""

    obs: Any
    var: Any


def from_anndata(adata: Any, options: Options) -> Dataset:
    """The cells of an AnnData, which is not changed. A backed matrix stays on disk."""
    if options.embedding is not None:
        X = adata.obsm[_embedding_key(adata.obsm, options.embedding)]
    elif (X := adata.X) is None:
        raise ValueError(_no_matrix(adata.obsm))
    if getattr(X, "format", None) == "csc" and not sparse.issparse(X):
        X = X.to_memory()  # backed, but not by rows
    if hasattr(X, "iloc") or isinstance(X, np.ndarray):
        return _measured(adata, checked(np.asarray(X)), options)
    return _measured(adata, checked(X) if sparse.issparse(X) else sources.as_source(X), options)


def read_h5ad(path: Path, options: Options) -> Dataset:
    with _opened(path) as root:
        if not _is_old(root):
            return _read(root, options)
    return from_anndata(require("anndata", "cells").read_h5ad(path), options)


def read_zarr(path: Path, options: Options) -> Dataset:
    zarr = require("zarr", "cells")
    root = zarr.open(path.absolute(), mode="r")
    if hasattr(root, "shape"):
        return Dataset(checked(root[...]))
    if "obs" not in root or "var" not in root:
        raise ValueError("it is a Zarr group, but not AnnData. Give the folder of one array in it.")
    return _read(root, options)


def can_scan_h5ad(path: Path) -> bool:
    """Whether the rows of X can be read a few at a time."""
    if is_compressed(path):
        return False
    with _opened(path) as root:
        return "X" in root and _is_by_rows(root["X"])


def scan_h5ad(path: Path, options: Options) -> Dataset:
    """Like :func:`read_h5ad`, but ``X`` stays on disk."""
    if options.embedding is not None:  # which is narrow enough to be read whole
        data = read_h5ad(path, options)
        return replace(data, X=sources.sliced(data.X, partial(sources.unchanged, data.X)))
    if not can_scan_h5ad(path):
        raise ValueError("its X is not stored by rows, so it must be read whole.")
    with _opened(path) as root:
        X = sources.sliced(_on_disk(root["X"]), partial(_reopen, path))
        cells = _old_annotations(path) if _is_old(root) else _annotations(root)
    return _measured(cells, X, options)


def describe_cells(cells: Any, X: Matrix, options: Options) -> Dataset:
    """``X`` with the names and the labels that ``cells.obs`` and ``cells.var`` give it."""
    obs, training = cells.obs, options.feature_names is None
    described = list(map(str, obs))
    ignored = {name for group in options.ignore for name in find_group(described, group, False)}
    described = [name for name in described if name not in ignored]
    label = find_column(described, options.label_column, LABEL_NAMES, training)
    labels = None
    if label is not None:
        column = obs[label]
        labels = np.asarray(
            column.astype(object).where(column.notna(), None) if column.hasnans else column
        )
    recipe, features = {"label_column": label}, cells.var.index
    if options.embedding is not None:
        recipe["embedding"] = options.embedding
        features = [f"{options.embedding}[{at}]" for at in range(X.shape[1])]
    if X.shape != (len(obs), len(features)):
        raise ValueError(
            f"it names {len(obs):,} cells and {len(features):,} genes, but X is {X.shape}."
        )
    columns = from_frame(obs.reset_index(drop=True)).frame if obs.shape[1] else pl.DataFrame()
    names, barcodes = np.asarray(features, dtype=object), np.asarray(obs.index, dtype=object)
    return Dataset(
        X, labels, names, barcodes, recipe=recipe, columns=columns if columns.width else None
    )


def _measured(cells: Any, X: Any, options: Options) -> Dataset:
    data = describe_cells(cells, X, options)
    if options.embedding is not None:
        return replace(data, measure="shared")
    return replace(
        data, measure=measure_of(next(X.blocks()) if isinstance(X, sources.Source) else X)
    )


def _read(root: Any, options: Options) -> Dataset:
    embeddings = root.get("obsm", {})
    if options.embedding is not None:
        stored = embeddings[_embedding_key(embeddings, options.embedding)]
    elif "X" in root:
        stored = root["X"]
    else:
        raise ValueError(_no_matrix(embeddings))
    X = require("anndata.io", "cells").read_elem(stored)
    return _measured(
        _annotations(root), checked(X if sparse.issparse(X) else np.asarray(X)), options
    )


def _annotations(root: Any) -> _Annotations:
    read = require("anndata.io", "cells").read_elem
    return _Annotations(read(root["obs"]), read(root["var"]))


def _is_old(root: Any) -> bool:
    """Before AnnData 0.8 the parts of a file have no types, and cannot be read alone."""
    return "encoding-type" not in root.attrs


def _old_annotations(path: Path) -> _Annotations:
    adata = require("anndata", "cells").read_h5ad(path, backed="r")
    adata.file.close()
    return _Annotations(adata.obs, adata.var)


def _embedding_key(obsm: Any, wanted: str) -> str:
    """scanpy calls its embeddings "X_pca" and "X_umap", but asks for them as "pca" and "umap"."""
    for key in (wanted, f"X_{wanted}"):
        if key in list(obsm):
            return key
    others = f"only {listed(list(obsm))}" if len(obsm) else "nor any other"
    raise ValueError(f"it has no embedding {wanted!r} in obsm, {others}.")


def _no_matrix(obsm: Any) -> str:
    advice = f" Set embedding to one of {listed(list(obsm))}." if len(obsm) else ""
    return "it has no X matrix." + advice


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    h5py = require("h5py", "cells")
    with h5py.File(seekable(path) if is_compressed(path) else path, "r") as root:
        if "obs" not in root or "var" not in root:
            raise ValueError("it is HDF5, but not AnnData. For Cell Ranger's, set format to 10x.")
        yield root


def _is_by_rows(stored: Any) -> bool:
    return getattr(_on_disk(stored), "format", "csr") == "csr"


def _on_disk(stored: Any) -> Any:
    return (
        stored
        if hasattr(stored, "shape")
        else require("anndata.io", "cells").sparse_dataset(stored)
    )


def _reopen(path: Path) -> Any:
    return _on_disk(require("h5py", "cells").File(path, "r")["X"])
