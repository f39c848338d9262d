"""Small tables and texts that look like people's own."""

import numpy as np
import pandas as pd

TOPICS = {
    "pets": "cat dog puppy fur vet leash kitten collar",
    "space": "star moon orbit rocket sun comet planet galaxy",
    "baking": "bread oven flour dough yeast crust butter loaf",
}


def birds(n_rows=240, seed=0):
    """The species shows in millimetres, and the grams are mostly noise."""
    rng = np.random.default_rng(seed)
    kinds = np.arange(n_rows) % 3
    return pd.DataFrame(
        {
            "species": np.array(["gull", "tern", "auk"])[kinds],
            "island": np.array(["North", "South"])[rng.integers(2, size=n_rows)],
            "bill_mm": (rng.normal(np.array([38, 48, 48])[kinds], 1)).round(1),
            "wing_mm": (rng.normal(np.array([190, 190, 220])[kinds], 3)).round(1),
            "mass_g": rng.normal(3800 + 200 * kinds, 100).round(),
            "sex": np.array(["f", "m"])[rng.integers(2, size=n_rows)],
            "seen": [f"2024-03-{day:02}" for day in rng.integers(1, 9, n_rows)],
        }
    )


def papers(n_rows=90, seed=0):
    rng = np.random.default_rng(seed)
    topics = [list(TOPICS)[row % 3] for row in range(n_rows)]
    return pd.DataFrame(
        {
            "title": [f"Paper {row}" for row in range(n_rows)],
            "year": rng.integers(1990, 2020, n_rows),
            "pages": rng.integers(1, 40, n_rows),
            "abstract": [" ".join(rng.choice(TOPICS[topic].split(), 12)) for topic in topics],
            "field": topics,
        }
    )


def topics_named(names):
    """The topic that each name's words come from."""
    return sorted(
        next(
            topic for topic, words in TOPICS.items() if set(name.split(", ")) <= set(words.split())
        )
        for name in names
    )
