"""A map as one HTML page."""

import base64
import hashlib
import json
import zlib
from dataclasses import dataclass, field
from html import escape
from importlib.resources import files
from string import Template

from sparsom._support.files import PathLike, replacing
from sparsom._types import Data
from sparsom.plot._page_data import page_data
from sparsom.plot._subject import Drawable, subject_of


@dataclass(frozen=True)
class Explorer:
    """A page that needs no other file and no network. A notebook shows it inline."""

    html: str = field(repr=False)

    def save(self, path: PathLike) -> None:
        """Write the page, all at once or not at all."""
        with replacing(path) as file:
            file.write(self.html.encode())

    def _repr_html_(self) -> str:
        return (
            '<iframe sandbox="allow-scripts" title="Map explorer" '
            f'style="width:100%;height:680px;border:0" srcdoc="{escape(self.html)}"></iframe>'
        )


def explore(
    som: Drawable,
    X: Data,
    *,
    labels: Data = None,
    feature_names: Data = None,
    row_names: Data = None,
    snippets: Data = None,
    features: Data = None,
    title: str | None = None,
    n_clusters: int | None = None,
) -> Explorer:
    """An interactive page of the rows of ``X`` on a map.

    ``labels``, ``row_names`` and ``snippets`` have one entry for each row. ``features`` is another
    matrix with the same rows, to take terms and column values from in place of ``X``;
    ``feature_names`` then names its columns. ``n_clusters`` sets the number of regions.
    """
    data = page_data(
        subject_of(som), X, labels, feature_names, row_names, snippets, features, n_clusters
    )
    # Packed, the data is a third of the size and holds nothing that HTML could read as markup.
    packed = zlib.compress(json.dumps(data, separators=(",", ":"), allow_nan=False).encode(), 3)
    page, style, script = (
        (files("sparsom.plot") / "page" / f"explorer.{kind}").read_text("utf-8")
        for kind in ("html", "css", "js")
    )
    title = "Self-organizing map" if title is None else str(title)
    html = Template(page).substitute(
        title=escape(title).encode("ascii", "xmlcharrefreplace").decode(),
        data=base64.b64encode(packed).decode(),
        style=style,
        script=script,
        style_hash=_hash(style),
        script_hash=_hash(script),
    )
    return Explorer(html)


def _hash(text: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
