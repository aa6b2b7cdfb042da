"""The API page is read as a user would read it, and held against the objects themselves."""

import inspect
import re
from pathlib import Path

import libraries
import polars as pl
import pytest

import bordercase as bc

ROOT = Path(__file__).parents[1]
PAGE = (ROOT / "docs" / "api.md").read_text("utf-8")
SECTIONS = dict(re.findall(r"^### (?:class )?`([\w.]+)`\n(.*?)(?=^###? |\Z)", PAGE, re.M | re.S))


@pytest.fixture
def scripts(monkeypatch):
    libraries.needed("river")
    monkeypatch.syspath_prepend(ROOT)
    import scripts.api_reference

    return scripts


def listed(section):
    """The members that a section describes, refers to, or calls internal."""
    lines = "".join(re.findall(r"^(?:As described for|<small>Internal).*", section, re.M))
    described = re.findall(r"^(?:\| `|#### `\w+\.)(\w+)`", section, re.M)
    return {*described, *re.findall(r"`(\w+)(?:\(\))?`", lines)}


def members(value):
    """Those of a class or an object, without what it inherits from other libraries."""
    kind = value if inspect.isclass(value) else type(value)
    own = [each for each in kind.__mro__ if each.__module__.startswith("bordercase.")]
    names = {name for each in own for name in (*vars(each), *inspect.get_annotations(each))}
    # scikit-learn adds methods such as set_fit_request to its subclasses.
    return {n for n in names | set(vars(value)) if not re.fullmatch(r"_.*|set_\w+_request", n)}


def test_the_page_is_current(scripts):
    assert scripts.api_reference.reference() == PAGE


def test_every_exported_name_has_an_entry():
    names = {f"bc.{name}" for name in bc.__all__} | {f"bc.stream.{n}" for n in bc.stream.__all__}
    assert names == {name for name in SECTIONS if name.startswith("bc.")}


@pytest.mark.usefixtures("short_search")
def test_each_class_is_listed_with_just_the_members_that_it_has(scripts):
    names = scripts.public_names
    table = pl.DataFrame({"size": range(60)})
    made = [
        bc.stream.CaseLearner(),
        bc.stream.CaseLearner().snapshot(),
        bc.stream.Monitor(),
        names.CaseClassifier(),
        names.BoundaryTreeClassifier(method="plain").fit(table, [0, 1] * 30),
    ]
    objects = {type(each): each for each in made}
    classes = names.EXPORTED | {kind.__name__: kind for kind in names.handed_out()}
    for name, kind in classes.items():
        if inspect.isclass(kind):
            assert listed(SECTIONS[name]) == members(objects.get(kind, kind)), name


def test_every_type_that_is_named_has_an_entry():
    cells = re.findall(r"^\| `\w+` \| (.*?) \||^\*\*Returns\*\* (.*?)\.(?: |$)", PAGE, re.M)
    unlinked = re.sub(r"\[\w+\]\(#[\w-]+\)", "", " ".join(map("".join, cells)))
    of_libraries = {"None", "Polars", "DataFrame", "Series", "Matplotlib", "PIL"}
    assert set(re.findall(r"\b[A-Z]\w+", unlinked)) == of_libraries


def test_a_member_or_a_parameter_without_a_description_stops_the_page(scripts, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setitem(scripts.public_names.INTERNAL, "Monitor", "")
        with pytest.raises(ValueError, match=r"Monitor\.state is not documented"):
            scripts.api_reference.reference()
    monkeypatch.setattr(bc.Tree, "save", lambda self, path, level: None)
    with pytest.raises(ValueError, match=r"Tree\.save, the parameter level"):
        scripts.api_reference.reference()
