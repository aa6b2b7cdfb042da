"""Which names are public, and what the source says about each.

A member without a leading underscore is public unless INTERNAL names it. So a new member needs
either a docstring or a place in that table. A class that a public member hands out is public too.
"""

import ast
import inspect
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from typing import Any, NamedTuple

import bordercase as bc
from bordercase.integrations.river import CaseClassifier
from bordercase.integrations.sklearn import BoundaryTreeClassifier

# By the name under which users reach them.
EXPORTED: dict[str, Any] = {
    **{f"bc.{name}": getattr(bc, name) for name in bc.__all__},
    **{f"bc.stream.{name}": getattr(bc.stream, name) for name in bc.stream.__all__},
    **{f"{c.__module__}.{c.__name__}": c for c in (BoundaryTreeClassifier, CaseClassifier)},
}
# The classes that users call. The others come from a function or a method.
CONSTRUCTED = (
    bc.Predictions,
    bc.stream.CaseLearner,
    bc.stream.Monitor,
    BoundaryTreeClassifier,
    CaseClassifier,
)
# Types in annotations, and what users get in their place.
STANDS_FOR = {
    "CaseBase": "Snapshot",
    "CaseTree": "Tree",
    "RowSource": "Predictions | Parts",
    "Updates": "Update",
}
# Members that other modules of the package need, and users do not. Subclasses inherit an entry.
INTERNAL = {
    "Audit": "alternative confusion model audited odds review",
    "Boundary": "why_none",
    "BoundaryChange": "summary",
    "BuildInfo": "absent overruled",
    "Case": "summary",
    "CaseBase": (
        "arrays by_weight cases_by_class cases_in classes columns_of encoder numbered "
        "predict_codes reasons slots small values voters"
    ),
    "CaseEdit": "handed_over",
    "CaseLearner": "encode encode_one kernel_arguments learning",
    "CaseTree": "class_names fields flat match paths radii search why_no_case",
    "ClassChange": "summary",
    "Comparison": (
        "accumulation_note leading_classes leading_regions notes_without_ids old_right pairing "
        "redacted_sentence repeats training_note unknown_labels"
    ),
    "Condition": (
        "clause missing number on_category phrase redacted_text spelling summary time_kind"
    ),
    "Costs": "note summary",
    "DataChanges": "asked summary",
    "Difference": "box map",
    "Evaluation": "from_stored lines rounded stored with_likeness",
    "Explanation": "leading",
    "Explanations": "arrays display_order examples found searched top",
    "FieldChange": "redacted_text summary",
    "Group": "answers broken_positions distinct_rows fall rare redacted_name summary through_label",
    "Harm": "by_precision group positions redacted_name redacted_text summary",
    "Item": "empty",
    "Items": "brightness fields_at judged of one select text_at",
    "Measures": "rounded",
    "ModelBoundary": "about_pairs asked explainer pair_details",
    "ModelExplanation": "details together",
    "ModelExplanations": "explainer positions",
    "Monitor": "state",
    "NovelGroup": "rows summary",
    "Novelty": (
        "class_counts detector distances expected_in_words likeness odd_values others rows_at "
        "uneven_rows verdict_on"
    ),
    "OddField": "number",
    "Parts": (
        "changes empty fetch id_digest in_memory map_chunks mapped pieces runner scan schema store "
        "stored take"
    ),
    "Predictions": (
        "chunks code_column fetch id_at id_digest in_memory in_order keys label_column "
        "located map_chunks mapped of replace row_keys schema take with_labels with_schema"
    ),
    "Region": "positions summary",
    "Result": "for_others sources title view",
    "Row": "rows shares",
    "Run": "tables timeline",
    "SettingChange": "shown",
    "Slice": "condition redacted_text rows summary",
    "Space": (
        "alike_by bases descends_in_scores dimensions feature_count features fields flat has lean "
        "likeness_points looks looks_at narrowed_to of outlying points restored search "
        "shown_fields stored time_fields unique_fields width"
    ),
    "TrainingChanges": "causes labels pairing positions predicted sides",
    "TrainingRows": "counts expected_rows redacted_text summary",
    "Tree": "detector",
    "TypicalRow": "summary",
    "UnknownLabel": "words",
    "Update": "MEANINGS brief counts edits_in evidence for_class of_counts patch reasons step",
    "WitnessRow": "summary",
}


@dataclass
class Docstring:
    """A docstring in its parts, without its doctest."""

    text: str = ""
    args: dict[str, str] = field(default_factory=dict)
    attributes: dict[str, str] = field(default_factory=dict)
    returns: str = ""

    @staticmethod
    def of(node: ast.ClassDef | ast.FunctionDef) -> "Docstring":
        whole = (ast.get_docstring(node) or "").partition(">>>")[0]
        text, *rest = re.split(r"^(Args|Attributes|Returns):\n", whole, flags=re.M)
        sections = dict(zip(rest[::2], rest[1::2], strict=True))

        def entries(title: str) -> dict[str, str]:
            found = re.findall(r"^    (\w+): (.*(?:\n {8}.*)*)", sections.get(title, ""), re.M)
            return {name: " ".join(about.split()) for name, about in found}

        returns = " ".join(sections.get("Returns", "").split())
        return Docstring(text.strip(), entries("Args"), entries("Attributes"), returns)


class Member(NamedTuple):
    """An attribute, a property or a method."""

    owner: type  # the class that documents it
    doc: Docstring
    annotation: ast.expr | None  # of its value, or of what it returns
    is_method: bool = False


@cache
def source_of(value: Any) -> Any:
    """The definition of a function or a class."""
    return ast.parse(inspect.cleandoc("\n" + inspect.getsource(value))).body[0]


def lineage(kind: type) -> list[type]:
    """A class and those of its bases that are the package's own, the most basic first."""
    return [each for each in reversed(kind.__mro__) if each.__module__.startswith("bordercase.")]


def all_members(kind: type) -> dict[str, Member]:
    """Every member without a leading underscore. An override inherits a docstring that it lacks."""
    found: dict[str, Member] = {}
    for owner in lineage(kind):
        for name, member in _declared(owner):
            if not name.startswith("_") and (member.doc.text or name not in found):
                found[name] = member
    return found


def internal_names(kind: type) -> set[str]:
    return {name for each in lineage(kind) for name in INTERNAL.get(each.__name__, "").split()}


def public_members(kind: type) -> dict[str, Member]:
    internal = internal_names(kind)
    return {name: each for name, each in all_members(kind).items() if name not in internal}


def _declared(owner: type) -> Iterator[tuple[str, Member]]:
    source = source_of(owner)
    doc = Docstring.of(source)

    def attribute(name: str, annotation: ast.expr | None = None) -> tuple[str, Member]:
        # An argument that is kept under its own name needs no second description.
        about = doc.attributes.get(name) or "The argument of this name." * (name in doc.args)
        return name, Member(owner, Docstring(about), annotation)

    yield from map(attribute, doc.attributes)
    types = {node.arg: node.annotation for node in ast.walk(source) if isinstance(node, ast.arg)}
    for node in ast.walk(source):
        match node:
            case ast.Attribute(ast.Name("self"), name, ast.Store()):
                yield attribute(name, types.get(name))
    for node in source.body:
        match node:
            case ast.AnnAssign(ast.Name(name), annotation):
                yield attribute(name, annotation)
            case ast.Assign([ast.Name(name)]):
                yield attribute(name)
            case ast.FunctionDef(name):
                is_property = any("property" in ast.unparse(each) for each in node.decorator_list)
                yield name, Member(owner, Docstring.of(node), node.returns, not is_property)


def handed_out() -> list[type]:
    """The classes that public members give, and that are not exported, by name."""
    own = {
        value.__name__: value
        for name, module in list(sys.modules.items())
        if name.startswith("bordercase.")
        for value in vars(module).values()
        if inspect.isclass(value) and value.__module__ == name
    }
    exported = [value for value in EXPORTED.values() if inspect.isclass(value)]
    found = list(exported)
    for kind in found:  # it grows as it is read
        types = (each.annotation for each in public_members(kind).values() if each.annotation)
        for name in re.findall(r"\w+", " ".join(map(ast.unparse, types))):
            if name in own and name not in STANDS_FOR and own[name] not in found:
                found.append(own[name])
    return sorted(found[len(exported) :], key=lambda kind: kind.__name__)
