"""Counts as 10x Genomics' Cell Ranger writes them: a folder of three files, or one HDF5 file."""

import re
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from sparsom._support.extras import require
from sparsom._support.machine import require_memory
from sparsom._types import Array, Matrix
from sparsom.io.columns import listed, plain
from sparsom.io.dataset import Dataset, Options, read_text, warn
from sparsom.io.formats import COMPRESSED
from sparsom.io.matrices import checked, load_matrix_market, measure_of
from sparsom.io.signatures import seekable

#: GEO puts the name of the sample before the name of each file.
_MATRIX = re.compile(r"([^.].*?|)matrix\.mtx(\.\w+)?")
_GENES = "Gene Expression"


def companions(matrix: Path) -> tuple[Path, Path] | None:
    """The files of barcodes and of features beside a matrix, if it has both."""
    name = _MATRIX.fullmatch(matrix.name)
    if name is None:
        return None

    def beside(*kinds: str) -> Path | None:
        names = (f"{name[1]}{kind}.tsv{end}" for kind in kinds for end in ("", *COMPRESSED))
        return next(filter(Path.is_file, map(matrix.with_name, names)), None)

    barcodes, features = beside("barcodes"), beside("features", "genes")
    return (barcodes, features) if barcodes and features else None


def matrices_in(folder: Path) -> list[Path]:
    """One for each sample, though it may be there both packed and unpacked."""
    files = sorted(folder.glob("*matrix.mtx*"), reverse=True)
    by_sample = {name[1]: file for file in files if (name := _MATRIX.fullmatch(file.name))}
    return sorted(by_sample.values())


def read_10x(path: Path, options: Options) -> Dataset:
    if not path.is_dir():
        return _read_hdf5(path) if companions(path) is None else _read_files(path, options)
    # Cell Ranger 2 has a subfolder for the genome.
    matrices = matrices_in(path) or sorted(filter(companions, path.rglob("*matrix.mtx*")))
    if len(matrices) > 1:
        names = listed([matrix.relative_to(path).as_posix() for matrix in matrices])
        raise ValueError(f"it holds several samples. Give the matrices themselves: {names}.")
    if not matrices:
        raise ValueError("it has no matrix.mtx.")
    return _read_files(matrices[0], options)


def _read_files(matrix: Path, options: Options) -> Dataset:
    return with_names(matrix, load_matrix_market(matrix), options)


def with_names(matrix: Path, X: Matrix, options: Options) -> Dataset:
    """The cells of a matrix of features by barcodes, named by the files beside it."""
    files = companions(matrix)
    if files is None:
        raise ValueError(
            f"{matrix.name} needs barcodes.tsv, and features.tsv or genes.tsv, beside it."
        )
    barcodes, features = (_fields(file, options) for file in files)
    if X.shape != (len(features), len(barcodes)):
        if X.shape != (len(barcodes), len(features)):
            raise ValueError(
                f"{matrix.name} has {X.shape[0]:,} rows and {X.shape[1]:,} columns, but "
                f"{files[1].name} has {len(features):,} lines and {files[0].name} "
                f"{len(barcodes):,}. Each must have a line for each name, and no header."
            )
        X = X.T  # other programs than Cell Ranger write the cells as rows
    symbols = [row[1] if len(row) > 1 and row[1] else row[0] for row in features]
    kinds = [row[2] if len(row) > 2 else _GENES for row in features]
    return _cells(matrix, X, [row[0] for row in barcodes], symbols, kinds)


def _fields(file: Path, options: Options) -> list[list[str]]:
    text = read_text(file, options.encoding)
    separator = "\t" if "\t" in text else "[,;]"  # as a spreadsheet saves it again
    lines = (line for line in text.split("\n") if line.strip())
    return [[field.strip().strip('"') for field in re.split(separator, line)] for line in lines]


def _read_hdf5(path: Path) -> Dataset:
    h5py = require("h5py", "cells")
    with seekable(path) as file, h5py.File(file, "r") as root:
        # Version 3 has one group, "matrix". Version 2 has one for each genome.
        groups = [
            each for each in root.values() if isinstance(each, h5py.Group) and "indptr" in each
        ]
        if not groups:
            raise ValueError("it holds no matrix of counts. Give the feature-barcode matrix.")
        barcodes = _strings(groups[0]["barcodes"])
        parts, symbols, kinds = [], [], []
        for group in groups:
            if _strings(group["barcodes"]) != barcodes:
                raise ValueError("its genomes have different cells. Save one of them as .h5ad.")
            stored = [group[name] for name in ("data", "indices", "indptr")]
            size = sum(array.nbytes for array in stored)
            require_memory(size, f"Reading {path}", "If it should be smaller, it is damaged.")
            arrays = tuple(array[:] for array in stored)
            parts.append(checked(sparse.csc_array(arrays, shape=tuple(group["shape"][:]))))
            if "features" in group:
                symbols += _strings(group["features/name"])
                kinds += _strings(group["features/feature_type"])
            else:
                symbols += _strings(group["gene_names"])
                kinds += [_GENES] * len(group["gene_names"])
    X = parts[0] if len(parts) == 1 else sparse.vstack(parts, format="csc")
    if X.shape != (len(symbols), len(barcodes)):
        raise ValueError("it is damaged: its names do not fit its matrix.")
    return _cells(path, X, barcodes, symbols, kinds)


def _strings(stored: Any) -> list[str]:
    return list(stored.asstr("utf-8")[:])


def _cells(
    path: Path, by_gene: Matrix, barcodes: list[str], symbols: list[str], kinds: list[str]
) -> Dataset:
    from sparsom.io.frames.values import unique_names  # it imports polars

    X = sparse.csr_array(by_gene.T)
    is_gene = np.array([plain(kind) in ("", plain(_GENES)) for kind in kinds])
    if _GENES in kinds and not is_gene.all():
        others = listed(np.unique(np.array(kinds)[~is_gene]).tolist())
        warn(
            f"{path}: left out {np.count_nonzero(~is_gene):,} features that are no genes: {others}."
        )
        X = X[:, np.flatnonzero(is_gene)]
        symbols = [symbol for symbol, kept in zip(symbols, is_gene, strict=True) if kept]
    genes: Array = np.array(unique_names(symbols, "-"), dtype=object)
    return Dataset(X, None, genes, np.array(barcodes, dtype=object), measure=measure_of(X))
