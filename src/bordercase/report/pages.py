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

from bordercase.base.formatting import counted, p_value, percent, points, printable
from bordercase.report.stream_charts import ErrorChart, map_pictures
from bordercase.report.thumbnails import thumbnail
from bordercase.report.tree_layout import BASELINE_NAMES, MEASURES, outline
from bordercase.result import Result


def page(result: Result) -> str:
    return _render("page.html", view=result.view, title=result.title, result=result, prefix="bc")


def notebook_view(result: Result) -> str:
    """The page's body and styles. Its ids are its own, so a notebook may hold many."""
    prefix = f"bc{secrets.token_hex(4)}"
    return _render("view.html", view=result.view, title=result.title, result=result, prefix=prefix)


def index_page(steps: Iterable[Any], credit: str) -> str:
    """A page of links. Each step has a text `about` it, and its results as `pages` by file name."""
    return _render(
        "page.html", view="index", title="A tour", prefix="bc", steps=steps, credit=credit
    )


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
        p_value=p_value,
        isolated=_isolated,
        prose=_prose,
        number="{:,}".format,
    )
    made.globals.update(
        chart_of=ErrorChart,
        map_pictures=map_pictures,
        outline=outline,
        thumbnail=thumbnail,
        within=_within,
        MEASURES=MEASURES,
        BASELINE_NAMES=BASELINE_NAMES,
    )
    return made


def _as_text(value: Any) -> Any:
    """Every value passes here on its way into a page, before it is escaped."""
    return printable(value) if type(value) is str else value


def _isolated(sentence: str) -> Markup:
    """A sentence in which a quoted right-to-left name does not reorder the words around it."""
    return Markup(re.sub("“([^“”]*)”", r"“<bdi>\1</bdi>”", str(escape(printable(sentence)))))


def _prose(text: str) -> Markup:
    """A text item. Its line breaks and direction marks stay; other controls are spelt out."""
    return escape(re.sub("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]", lambda c: printable(c[0]), text))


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
