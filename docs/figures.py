"""Draws the pictures of the course, and the speed chart from the tables in speed.md."""

import re
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.colors import ListedColormap
from scipy import sparse
from sparsom import SOM, RankSOM, reference

HERE = Path(__file__).parent
BLUE, ORANGE, GREY = "#0072b2", "#e69f00", "#dddddd"
rng = np.random.default_rng(0)


def panels(name, titles, height=2.6):
    figure, axes = plt.subplots(1, len(titles), figsize=(8, height), layout="constrained")
    for ax, title in zip(axes, titles, strict=True):
        ax.set(xticks=[], yticks=[])
        ax.set_title(title, fontsize=10)
        yield ax
    figure.savefig(HERE / "images" / f"{name}.png", dpi=100)


def cells(ax, table, xlabel, ylabel):
    colors = ListedColormap([GREY, BLUE, ORANGE])
    ax.pcolormesh(
        np.asarray(table, float)[::-1],
        cmap=colors,
        vmin=0,
        vmax=2,
        edgecolor="white",
        linewidth=0.5,
    )
    ax.set(xlabel=xlabel, ylabel=ylabel)


def unfolding():
    X, maps = rng.random((4000, 2)), {}
    X = X[np.linalg.norm(X - [0.5, 0.15], axis=1) > 0.3]
    SOM((10, 12), init="samples", radius=(12, 1.5), random_state=0).fit(
        X, callback=maps.__setitem__
    )
    epochs = (1, 5, 10, 20)
    for ax, epoch in zip(
        panels("unfolding", [f"epoch {e}" for e in epochs], 2.3), epochs, strict=True
    ):
        mesh = maps[epoch].codebook_.reshape(10, 12, 2)
        ax.scatter(*X.T, s=2, color=GREY)
        for lines in (mesh, mesh.transpose(1, 0, 2)):
            ax.plot(lines[..., 0], lines[..., 1], color=BLUE, linewidth=0.8)


def costs():
    nonzero, moving = np.isin(np.arange(24), [2, 9, 10, 19]), np.isin(np.arange(10), [3, 4, 5, 6])
    titles = ["plain distance: every weight is read", "sparse distance: the row's non-zeros"]
    for ax, read in zip(panels("distance", titles), (np.ones(24), nonzero), strict=True):
        cells(ax, np.tile(read, (10, 1)), "features", "units")
    titles = ["plain update: whole units are written", "rescaling: the non-zeros, and $g$ (orange)"]
    tables = (
        np.outer(moving, np.ones(24)),
        np.column_stack([np.outer(moving, nonzero), 2 * moving]),
    )
    for ax, table in zip(panels("rescaling", titles), tables, strict=True):
        cells(ax, table, "features", "units")
    titles = ["search: each thread takes some rows", "update: each takes part of the network"]
    tables = (
        1 + np.outer(np.arange(10) // 5, np.ones(24)),
        1 + np.outer(np.ones(10), np.arange(24) // 12),
    )
    for ax, table, rows in zip(
        panels("partitioning", titles), tables, ("rows", "units"), strict=True
    ):
        cells(ax, table, "features", rows)


def frozen_rows():
    topics = rng.integers(20, size=2000)
    words = np.where(rng.random((2000, 30)) < 0.6, topics[:, None] * 200, 0)
    words += rng.integers(np.where(words, 200, 4000))
    X = sparse.csr_array((np.ones(60_000), (np.repeat(np.arange(2000), 30), words.ravel())))
    figure, ax = plt.subplots(figsize=(8, 2.8), layout="constrained")
    for leave_one_out, color in ((False, ORANGE), (True, BLUE)):
        maps = {}
        SOM((12, 12), leave_one_out=leave_one_out, random_state=0).fit(X, callback=maps.__setitem__)
        units = np.array([som.predict(X) for som in maps.values()])
        moved = 100 * np.mean(units[1:] != units[:-1], axis=1)
        ax.plot(list(maps)[1:], moved, color=color, label=f"leave_one_out={leave_one_out}")
    ax.set(xlabel="epoch", ylabel="% of rows that change unit", xticks=[2, 5, 10, 15, 20], ylim=0)
    ax.legend()
    figure.savefig(HERE / "images" / "leave-one-out.png", dpi=100)


def ranks():
    centers = np.array([[0, 0], [4, 1], [1, 4], [6, 5], [-3, 3]])
    X = centers[rng.integers(5, size=500)] + 0.6 * rng.normal(size=(500, 2))
    network, x = RankSOM(5, random_state=0).fit(X), np.array([1.9, 1.4])
    for index, ax in enumerate(
        panels("ranks", ["one step: ranks 1, 2 and 3 move", "the classes"], 3)
    ):
        ax.scatter(*X.T, s=5, c=network.labels_ if index else GREY)
        ax.scatter(*network.codebook_.T, color="black", marker="s")
        if not index:
            pull = reference.rank_influence(np.linalg.norm(network.codebook_ - x, axis=1), 3)
            ax.scatter(*x, color=ORANGE, s=70)
            for unit, share in zip(network.codebook_[pull > 0], pull[pull > 0], strict=True):
                ax.annotate(
                    "",
                    unit + 0.9 * share * (x - unit),
                    unit,
                    arrowprops={"color": BLUE, "width": 1, "headwidth": 6, "headlength": 5},
                )


def speed_chart():
    ratios, section = {}, ""
    for line in (HERE / "speed.md").read_text().splitlines():
        section = line.lstrip("# ") if line.startswith("#") else section
        row = [cell.strip() for cell in line.strip("|").split("|")]
        if section in ("The paper's protocol", "Batch", "Online") and len(row) > 6:
            column = 4 if section.startswith("The") else 6
            if re.fullmatch(r"[\d.]+x", row[column]):
                name = row[:2] if column == 4 else [*row[:3], section.lower()]
                ratios[", ".join(name).replace(", float32", "")] = float(row[column][:-1])
    figure, ax = plt.subplots(figsize=(8, 0.2 * len(ratios) + 0.8), layout="constrained")
    bars = ax.barh(
        list(ratios),
        [ratio - 1 for ratio in ratios.values()],
        left=1,
        color=[ORANGE if "online" in name else BLUE for name in ratios],
    )
    ax.bar_label(bars, [f"{ratio:.1f}" for ratio in ratios.values()], padding=3, fontsize=8)
    ax.set(
        xscale="log",
        xlim=(0.25, 2 * max(ratios.values())),
        xlabel="times faster than the fastest peer",
    )
    ax.axvline(1, color="black", linewidth=0.8)
    ax.set_ylim(len(ratios) - 0.3, -0.7)
    ax.tick_params(labelsize=8)
    figure.savefig(HERE / "images" / "speed.png", dpi=100)


if __name__ == "__main__":
    for draw in (unfolding, costs, frozen_rows, ranks, speed_chart):
        draw()
