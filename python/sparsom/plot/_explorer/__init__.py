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

    ``explore`` makes one.

    Attributes
    ----------
    html : str
        The whole page.
    contents : str
        What it holds of your data, and what it has left out.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> import sparsom
    >>> wine = load_wine(as_frame=True).data
    >>> page = sparsom.plot.explore(sparsom.fit(wine), wine, title="Wine")
    >>> page.contents.split(",")[0]
    'For each of the 178 rows'
    >>> page.save("wine.html")
    """

    html: str = field(repr=False)
    contents: str = ""

    def save(self, path: PathLike) -> None:
        """Write the page, all at once or not at all.

        Parameters
        ----------
        path : str or path-like
            The HTML file. One that exists is replaced.
        """
        with replacing(path) as file:
            file.write(self.html.encode())

    def _repr_html_(self) -> str:
        """The page in a sandboxed frame, for a notebook."""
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
    som : SOM, estimator, Pipeline or Model
        A fitted map, an estimator that has one, or a pipeline that ends in either.
    X : array, sparse matrix, data frame, or whatever a Model reads
        The rows to show. A Model finds their labels, names, texts and other columns in it.
    labels : array-like of shape (rows,), or str, default=None
        Each row's class, or the name of a column of ``X``. None takes a Model's labels from ``X``.
    feature_names : array-like of str, default=None
        A name for each column of ``features``, or else of ``X``. None takes those of the data.
    row_names : array-like of shape (rows,), default=None
        None takes the names that a Model finds, or a pandas frame's index.
    snippets : array-like of shape (rows,), default=None
        Each row's text, which may be the whole document. None takes the texts of ``X``.
    features : array, sparse matrix or data frame, default=None
        Another matrix with the same rows, to take terms and column values from in place of ``X``.
    columns : data frame, default=None
        Columns to show, colour and filter by, beside the features. None takes those that a Model
        finds.
    title : str, default=None
        The heading. None gives "Self-organizing map".
    n_clusters : int or "auto", default=None
        The number of clusters. None means "auto".
    include_texts : bool, default=True
        If False, the page holds no documents, no terms of single rows, and no column that has a
        sentence in it. The names of rows and of regions stay.

    Returns
    -------
    page : Explorer
        Save it, or let a notebook show it.
    """
    given = Given(labels, feature_names, row_names, snippets, features, columns)
    count = "auto" if n_clusters is None else n_clusters
    content = page_content(subject_of(som), X, given, count, include_texts)
    html = html_of("Self-organizing map" if title is None else str(title), content)
    return Explorer(html, content["contents"])
