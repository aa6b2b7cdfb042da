"""Results as Markdown for a pull request. A result's template is its name with `.md`."""

import re
from functools import cache

from jinja2 import Environment

from bordercase.base.formatting import printable
from bordercase.report.html import environment
from bordercase.result import Result


def summary_of(result: Result) -> str:
    return _environment().get_template(f"{type(result).__name__.lower()}.md").render(result=result)


@cache
def _environment() -> Environment:
    return environment().overlay(
        autoescape=False, finalize=_as_text, cache_size=10, keep_trailing_newline=True
    )


def _as_text(value: object) -> str:
    """Markup, links and mentions are spelt so that they show as typed and do nothing."""
    text = re.sub(
        r"[\\`*\[\]<>&|~$!#]|(?<![^\W_])_|_(?![^\W_])",
        lambda c: f"&#{ord(c[0])};",
        printable(str(value)),
    )
    return re.sub(r"(@|://|www\.)", r"\1&#8203;", text)
