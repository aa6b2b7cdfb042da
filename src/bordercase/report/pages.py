"""Results as HTML pages, notebook views and Markdown, from the templates.

The view "audit" is templates/audit.html, with any styles of its own in audit.css. A view's
Markdown is the .md file of its name.
"""

import re
import secrets
from collections.abc import Iterable
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from bordercase.base.formatting import counted, percent, points, printable
from bordercase.report import tree_quality, wording
from bordercase.report.decision_maps import map_pictures
from bordercase.report.error_chart import ErrorChart
from bordercase.report.searchable_rows import as_json, searchable_rows
from bordercase.report.thumbnails import thumbnail
from bordercase.report.tree_layout import neighbouring_classes, outline
from bordercase.result import Result

# The most data that a page of explanations holds for its search. A notebook keeps every output.
PAGE_DATA_BYTES, NOTEBOOK_DATA_BYTES = 5_000_000, 1_000_000


def page(result: Result) -> str:
    return _render_result("page.html", result, "bc", PAGE_DATA_BYTES)


def notebook_view(result: Result) -> str:
    """The page's body and styles. Its ids are its own, so a notebook may hold many."""
    return _render_result("view.html", result, f"bc{secrets.token_hex(4)}", NOTEBOOK_DATA_BYTES)


def indexed_page(result: Result, index: str) -> str:
    """A result's page with a link back to the file `index`, which holds an `index_page`."""
    return _render_result("page.html", result.for_others(), "bc", PAGE_DATA_BYTES, index=index)


def index_page(steps: Iterable[Any], credit: str) -> str:
    """A page of links. Each step has a text `about` it, and its `pages` by file name."""
    return _render(
        "page.html", view="index", title="A tour", prefix="bc", steps=steps, credit=credit
    )


def _render_result(
    template: str, result: Result, prefix: str, data_bytes: int, **links: str
) -> str:
    named = {"view": result.view, "title": result.title, **links}
    return _render(template, **named, result=result, prefix=prefix, data_bytes=data_bytes)


def _render(template: str, **values: Any) -> str:
    return environment().get_template(template).render(values)


@cache
def environment() -> Environment:
    made = Environment(
        loader=PackageLoader("bordercase.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_as_text,
    )
    made.filters.update(
        counted=counted,
        percent=percent,
        points=points,
        isolated=_isolated,
        field_text=wording.field_text,
        as_json=lambda value: Markup(as_json(value)),
        number="{:,}".format,
    )
    made.globals.update(
        chart_of=ErrorChart,
        map_pictures=map_pictures,
        neighbouring_classes=neighbouring_classes,
        outline=outline,
        searchable_rows=searchable_rows,
        tree_quality=tree_quality,
        wording=wording,
        thumbnail=thumbnail,
        within=_within,
    )
    return made


def _as_text(value: Any) -> Any:
    """Every value passes here on its way into a page, before it is escaped."""
    return printable(value) if type(value) is str else value


def _isolated(sentence: str) -> Markup:
    """A sentence in which a quoted right-to-left name does not reorder the words around it."""
    return Markup(re.sub("“([^“”]*)”", r"“<bdi>\1</bdi>”", str(escape(printable(sentence)))))


def _within(limit: int, render: Any, values: Iterable[Any]) -> list[tuple[Any, Markup]]:
    """The first values with their markup, for as long as that stays within `limit` bytes."""
    kept = []
    for value in values:
        markup = render(value)
        limit -= len(markup.encode())
        if limit < 0:
            break
        kept.append((value, markup))
    return kept


def markdown(result: Result) -> str:
    return _markdown_environment().get_template(f"{result.view}.md").render(result=result)


@cache
def _markdown_environment() -> Environment:
    return environment().overlay(
        autoescape=False, finalize=_escape_markdown, cache_size=10, keep_trailing_newline=True
    )


def _escape_markdown(value: object) -> str:
    """Markup, links and mentions are spelt so that they show as typed and do nothing."""
    text = re.sub(
        r"[\\`*\[\]<>&|~$!#]|(?<![^\W_])_|_(?![^\W_])",
        lambda c: f"&#{ord(c[0])};",
        printable(str(value)),
    )
    return re.sub(r"(@|://|www\.)", r"\1&#8203;", text)
