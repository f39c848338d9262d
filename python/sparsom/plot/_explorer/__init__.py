"""A map as one HTML page on which to read, search and select its rows."""

from dataclasses import dataclass, field
from html import escape

from sparsom._support.files import PathLike, replacing
from sparsom._types import Data
from sparsom.plot._explorer.content import Given, page_content
from sparsom.plot._explorer.document import html_of
from sparsom.plot._subject import Drawable, subject_of


@dataclass(frozen=True)
class Explorer:
    """A page that needs no other file and no network. A notebook shows it inline.

    Attributes
    ----------
    html : str
        The whole page.
    contents : str
        What it holds of your data, and what it has left out.
    """

    html: str = field(repr=False)
    contents: str = ""

    def save(self, path: PathLike) -> None:
        """Write the page, all at once or not at all.

        Parameters
        ----------
        path : path
        """
        with replacing(path) as file:
            file.write(self.html.encode())

    def _repr_html_(self) -> str:
        return (
            '<iframe sandbox="allow-scripts allow-downloads" title="Map explorer" '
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
    columns: Data = None,
    title: str | None = None,
    n_clusters: int | str | None = None,
    include_texts: bool = True,
) -> Explorer:
    """Make an interactive page of the rows of ``X`` on a map.

    Parameters
    ----------
    som : a fitted map, an estimator or a pipeline that ends in one, or a Model
    X : data
        A model finds the labels, names, texts and other columns in it by itself.
    labels, row_names, snippets : array of shape (rows,), optional
        Each row's class, its name, and its text, which may be the whole document.
    feature_names : list of str, optional
        For the columns of ``features``, or else of ``X``.
    features : matrix, optional
        Another one with the same rows, to take terms and column values from in place of ``X``.
    columns : data frame, optional
        More columns to show, colour and filter by.
    title : str, optional
    n_clusters : int or "auto"
        The number of regions.
    include_texts : bool
        If false, the page holds no documents, no terms of single rows and no columns of prose.

    Returns
    -------
    Explorer
    """
    given = Given(labels, feature_names, row_names, snippets, features, columns)
    count = "auto" if n_clusters is None else n_clusters
    content = page_content(subject_of(som), X, given, count, include_texts)
    html = html_of("Self-organizing map" if title is None else str(title), content)
    return Explorer(html, content["contents"])
