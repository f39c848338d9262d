"""Flow and mass cytometry: the events of an FCS file, compensated and on an arcsinh scale."""

import re
import warnings
from collections import Counter
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import polars as pl

from sparsom._support.extras import require
from sparsom._types import Array
from sparsom.io.dataset import Options, Table
from sparsom.io.frames.values import unique_names
from sparsom.io.signatures import seekable

#: The field's usual widths of the linear part of the scale.
FLOW_COFACTOR, MASS_COFACTOR = 150.0, 5.0

#: Channels that describe how an event was recorded, and not the cell.
_BOOKKEEPING = re.compile(
    r"(?i)time(\W.*|stamp)?|hdr-\w+|t[lm]sw"
    r"|(event|cell|pulse)[ _-]?(length|width|#|num\w*|id|count)"
    r"|center|doublet|offset|width|residual|bead_?dist|(file|sample)[ _]?(id|num\w*)|index"
)
_SCATTER = re.compile(r"(?i)[vb]?(fsc|ssc|fs|ss)(\d*|[^a-z].*)|(forward|side)[ _-]?scatter.*")
#: An isotope, such as "Nd142Di" or "(Nd142)Dd".
_METAL = re.compile(r"[A-Z][a-z]?\d{2,3}\)?D[id]$")


def read_fcs(path: Path, options: Options) -> Table:
    """A column for each channel. The markers share one scale, and are the features.

    Scatter is on a linear scale of its own, so it is only shown, as is usual in clustering.
    """
    flowio = require("flowio", "cells")
    with seekable(path) as file:
        if file.read(3) != b"FCS":
            raise ValueError("it does not start as an FCS file does.")
        sample, events = _parsed(flowio, file)
    channels = [name.strip() for name in sample.pnn_labels]
    if len(events) != sample.event_count:
        raise ValueError(f"it promises {sample.event_count:,} events, but holds {len(events):,}.")
    _compensate(events, channels, sample.text)

    measured = [at for at, name in enumerate(channels) if not _BOOKKEEPING.fullmatch(name)]
    markers = [at for at in measured if _is_marker(channels[at], channels)] or measured
    cofactor = options.cofactor
    if cofactor is None:
        cofactor = MASS_COFACTOR if any(map(_METAL.search, channels)) else FLOW_COFACTOR
    if not 0 < cofactor < np.inf:
        raise ValueError(f"cofactor must be a positive number, not {cofactor}.")
    events[:, markers] = np.arcsinh(events[:, markers] / cofactor)

    names = _names(channels, [name.strip() for name in sample.pns_labels])
    # Time and counters of events can need more digits than float32 has.
    columns = {
        name: events[:, at].astype(np.float32 if at in measured else np.float64)
        for at, name in enumerate(names)
    }
    return Table(
        pl.DataFrame(columns, nan_to_null=True),
        place=lambda row: f"event {row + 1}",
        aliases={
            channel: name
            for channel, name in zip(channels, names, strict=True)
            if channel not in names
        },
        shown=tuple(name for at, name in enumerate(names) if at not in markers),
        measure="shared",
        recipe={"cofactor": float(cofactor)},
    )


def _is_marker(channel: str, channels: list[str]) -> bool:
    """Beside a pulse's area, its height would count twice, and its width says nothing of a dye."""
    has_area = channel.endswith(("-H", "-W")) and f"{channel[:-1]}A" in channels
    return not (has_area or _SCATTER.fullmatch(channel))


def _parsed(flowio: Any, file: BinaryIO) -> tuple[Any, Array]:
    """The sample and its events. FlowIO reports most damage with Python's own errors."""
    try:
        with warnings.catch_warnings():
            # Some instruments put the end of the data one byte late. The events are counted anyway.
            warnings.filterwarnings("ignore", ".*data offset")
            warnings.filterwarnings("error", "Non-standard bit width")
            sample = flowio.FlowData(file, ignore_offset_error=True)
        return sample, sample.as_array()
    except UserWarning as error:
        raise ValueError(
            "its values are not 8, 16 or 32 bits wide. Export it as FCS 3.1 with floats."
        ) from error
    except flowio.exceptions.MultipleDataSetsError as error:
        raise ValueError("it holds several samples. Export each to a file of its own.") from error
    except flowio.exceptions.FlowIOException as error:
        raise ValueError(f"it is damaged: {error}") from error
    except KeyError as error:
        raise ValueError(f"it is damaged: it lacks the keyword {str(error).upper()}.") from error
    except MemoryError:
        raise
    except Exception as error:
        raise ValueError(
            "it is cut short, or its keywords are damaged. Export the sample again."
        ) from error


def _names(channels: list[str], markers: list[str]) -> list[str]:
    """The marker; the channel if it has none; and both if the marker alone is not unique."""
    names = [marker or channel for channel, marker in zip(channels, markers, strict=True)]
    counts = Counter(names)
    return unique_names(
        (
            name if counts[name] == 1 or name == channel else f"{name} ({channel})"
            for name, channel in zip(names, channels, strict=True)
        ),
        ".",
    )


def _compensate(events: Array, channels: list[str], keywords: dict[str, Any]) -> None:
    """Takes out, in place, the light that each dye spills into the detectors of the others."""
    text = keywords.get("spillover", "").strip() or keywords.get("spill", "").strip()
    if text in ("", "0"):
        return
    count, *fields = (field.strip() for field in text.rstrip(",").split(","))
    if count == str(len(fields)) and set(fields) <= set(channels):
        return  # some instruments name the channels though they have no matrix
    try:
        size = int(count)
        spillover = np.array(fields[size:], dtype=float).reshape(size, size)
    except ValueError, OverflowError:
        size = 0
    if size < 1 or not np.isfinite(spillover).all():
        raise ValueError("its spillover matrix is damaged. Export the sample again.")
    # Some instruments give the number of a channel in place of its name.
    where = {str(at + 1): at for at in range(len(channels))}
    where |= {name: at for at, name in enumerate(channels)}
    # FlowJo renames the channels that it has compensated, and keeps the matrix.
    done = {
        match[2] for name in channels if (match := re.fullmatch(r"(FJComp-|Comp-|<)(.*?)>?", name))
    }
    lacking = [name for name in fields[:size] if name not in where]
    if lacking and done.intersection(lacking):
        return
    if lacking:
        raise ValueError(
            f"its spillover matrix needs the channel {lacking[0]!r}, which it lacks. "
            "Export the sample with all of its channels, or compensated."
        )
    if np.linalg.matrix_rank(spillover) < size:
        raise ValueError("its spillover matrix cannot be inverted. Export the sample compensated.")
    # The diagonal is 1, or 100 where the matrix is in percent.
    spillover /= 100 if np.allclose(np.diag(spillover), 100) else 1
    columns = [where[name] for name in fields[:size]]
    events[:, columns] = np.linalg.solve(spillover.T, events[:, columns].T).T
