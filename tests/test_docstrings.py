"""What help() and a notebook show: every public name is described, and every example runs."""

import ast
import doctest
import inspect
import re
import subprocess
import sys
from annotationlib import Format
from importlib import import_module
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import sparsom
from sklearn.base import BaseEstimator, clone
from sklearn.datasets import load_iris
from sklearn.pipeline import make_pipeline
from sparsom import SOM, SOMClassifier, SOMOutlierDetector, SOMRegressor, features
from sparsom.grid import Grid
from sparsom.verification import Verification

X, Y = load_iris(return_X_y=True)
MAPS = [SOM, SOMClassifier, SOMRegressor, SOMOutlierDetector]
#: Users read these and do not make them, so their fields are under Attributes.
RESULTS = [features.ClassFeatures, features.ClusterProfile, features.Feature, Verification]


def is_ours(thing):
    return (getattr(thing, "__module__", None) or "").startswith("sparsom")


def public_things():
    things = {
        f"{module.__name__}.{name}": getattr(module, name)
        for module in (sparsom, sparsom.io, sparsom.plot)
        for name in module.__all__
    } | {cls.__name__: cls for cls in (*RESULTS, Grid)}
    methods = {
        f"{owner}.{name}": member
        for owner, cls in things.items()
        if inspect.isclass(cls)
        for name, member in inspect.getmembers(cls, inspect.isroutine)
        if not name.startswith("_") and is_ours(member)
    }
    return things | methods


def examples():
    root = Path(sparsom.__file__).parent
    for file in sorted(root.rglob("*.py")):
        if ">>>" in file.read_text("utf-8"):
            parts = file.relative_to(root.parent).with_suffix("").parts
            module = import_module(".".join(parts).removesuffix(".__init__"))
            # Without the module's names, an example must import all that a user would have to.
            yield from (
                one for one in doctest.DocTestFinder().find(module, globs={}) if one.examples
            )


PUBLIC = public_things()
CLASSES = [name for name, thing in PUBLIC.items() if inspect.isclass(thing)]
CALLS = [name for name in PUBLIC if name not in CLASSES]
FITTED = [name for name in CLASSES if issubclass(PUBLIC[name], (BaseEstimator, sparsom.Model))]


def section(thing, title):
    """The text under a heading, or nothing."""
    _, *parts = re.split(r"^(\w[\w ]*)\n-{3,}\n", inspect.getdoc(thing) or "", flags=re.MULTILINE)
    return dict(zip(parts[::2], parts[1::2], strict=True)).get(title, "")


def entries(thing, title):
    """Each name in a section, and its type. One line may have several names."""
    lines = (line.partition(" : ") for line in re.findall(r"(?m)^\S.*", section(thing, title)))
    return {name.strip("\\* "): kind for names, _, kind in lines for name in names.split(",")}


def signature(thing):
    return inspect.signature(thing, annotation_format=Format.STRING)


def parameters(thing):
    return {name: one for name, one in signature(thing).parameters.items() if name != "self"}


@pytest.mark.parametrize("name", PUBLIC)
def test_each_parameter_is_described(name):
    thing = PUBLIC[name]
    taken, described = parameters(thing), entries(thing, "Parameters")
    if not described and inspect.isclass(thing) and not issubclass(thing, BaseEstimator):
        described = {k: v for k, v in entries(thing, "Attributes").items() if k in taken}
    assert inspect.getdoc(thing)
    assert taken.keys() - described.keys() == set()
    if not any(one.kind is one.VAR_KEYWORD for one in taken.values()):
        assert described.keys() - taken.keys() == set()
    for key, one in taken.items():
        if default := described[key].partition("default=")[2]:
            assert ast.literal_eval(default) == one.default, key


@pytest.mark.parametrize("name", CALLS)
def test_each_result_is_described(name):
    returns_nothing = signature(PUBLIC[name]).return_annotation == "None"
    assert returns_nothing or section(PUBLIC[name], "Returns").strip()


@pytest.mark.parametrize("name", CLASSES)
def test_each_class_has_an_example(name):
    assert ">>>" in section(PUBLIC[name], "Examples")


@pytest.mark.parametrize("name", CLASSES)
def test_each_property_is_described(name):
    found = inspect.getmembers(PUBLIC[name], lambda member: isinstance(member, property))
    public = {key for key, one in found if not key.startswith("_") and is_ours(one.fget)}
    assert public - entries(PUBLIC[name], "Attributes").keys() == set()


@pytest.mark.parametrize("name", FITTED)
def test_each_fitted_attribute_is_described(name):
    cls, found = PUBLIC[name], set()
    # Names that are text, and names that are not, each give an attribute of their own.
    for frame in (pd.DataFrame(X, columns=list("abcd")), pd.DataFrame(X)):
        fitted = sparsom.fit(frame) if cls is sparsom.Model else cls().fit(frame, Y)
        found |= {key for key in (*vars(fitted), *dir(cls)) if re.fullmatch(r"[a-z]\w*_", key)}
    described = entries(cls, "Attributes").keys()
    assert found - described == set()
    if cls is not sparsom.Model:  # it also has the attributes of its estimator
        assert described - found == set()


@pytest.mark.parametrize("example", list(examples()), ids=lambda example: example.name)
def test_examples_run(example, tmp_path, monkeypatch):
    plt.switch_backend("agg")
    monkeypatch.chdir(tmp_path)
    report, flags = [], doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    result = doctest.DocTestRunner(verbose=False, optionflags=flags).run(example, out=report.append)
    plt.close("all")
    assert not result.failed, "".join(report)


@pytest.mark.parametrize("cls", MAPS)
def test_help_lists_the_parameters_in_the_order_of_the_signature(cls):
    assert list(entries(cls, "Parameters")) == list(parameters(cls))
    assert "Passes over the data." in section(cls, "Parameters")


def test_estimators_work_without_docstrings():
    # Only the helper runs so, as compiling all libraries again for -OO would take many seconds.
    code = (
        "import runpy, sys\n"
        "fill = runpy.run_path(sys.argv[1])['documents_parameters_of']\n"
        "class First: 'Dropped.'\n"
        "@fill(First)\n"
        "class Second: 'Dropped.'\n"
        "print(Second.__doc__)"
    )
    helper = import_module("sparsom._estimators.docstrings").__file__
    assert subprocess.check_output([sys.executable, "-BOO", "-c", code, helper]).strip() == b"None"


def captions(html):
    return re.findall(r'class="caption">(.*?)<', html)


@pytest.mark.parametrize("cls", MAPS)
def test_a_notebook_shows_the_shape_of_a_fitted_map(cls):
    estimator = cls(epochs=2, random_state=0)
    assert captions(estimator._repr_html_()) == []
    shown = estimator.fit(X, Y)._repr_mimebundle_()
    assert shown["text/plain"] == f"{cls.__name__}(epochs=2, random_state=0)"
    assert captions(shown["text/html"]) == ["7 x 8 rect grid"]
    assert captions(make_pipeline(estimator)._repr_html_()) == ["7 x 8 rect grid"]


def test_a_notebook_shows_the_grid_that_was_fitted_and_not_later_settings():
    som = SOM((2, 3), grid="hex", toroidal=True, epochs=2, random_state=0).fit(X)
    assert captions(som.set_params(shape=(5, 5), grid="rect")._repr_html_()) == ["2 x 3 hex torus"]


@pytest.mark.parametrize("cls", MAPS)
@pytest.mark.parametrize(
    ("sides", "keywords", "advice"),
    [
        ((10,), {}, "((10, 10))."),
        ((10, 12), {}, "((10, 12))."),
        ((np.int64(10), np.int64(12)), {}, "((10, 12))."),
        ((10, 12, 4), {"sigma": 1.0}, "((10, 12)). The number of features comes from X."),
    ],
)
def test_sides_given_one_by_one_are_answered_with_what_to_write(cls, sides, keywords, advice):
    with pytest.raises(TypeError, match=re.escape(f"write {cls.__name__}{advice}") + "$"):
        cls(*sides, **keywords)


@pytest.mark.parametrize("cls", MAPS)
def test_the_constructors_stay_as_scikit_learn_expects(cls):
    shape, *others = parameters(cls).values()
    assert (shape.name, shape.kind) == ("shape", shape.POSITIONAL_OR_KEYWORD)
    assert {one.kind for one in others} == {shape.KEYWORD_ONLY}
    defaults = {one.name: one.default for one in others}
    assert clone(cls((2, 3))).get_params() == defaults | {"shape": (2, 3)}
    unchecked = clone(cls(shape=10))
    with pytest.raises(ValueError, match=r"shape must be 'auto' or \(rows, cols\)"):
        unchecked.fit(X, Y)
