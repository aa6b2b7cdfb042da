"""MkDocs hook: bring README.md, and the other files that pages link to, into the site.

Links are written for the repository, where README.md and examples/ lie outside docs/. Here each is
pointed at the place that its target has in the site.
"""

import posixpath
import re
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

ROOT = Path(__file__).resolve().parents[2]
DOCS, HOME = ROOT / "docs", ROOT / "README.md"
# Code is matched so that it is skipped. The group is the path of a relative link.
LINK = re.compile(r"```.*?```|`[^`\n]*`|(?<=\]\()([^)#:\s]+)(?=[)#])", re.DOTALL)
# Files that are shown as a page of code, and their languages. Others are copied as they are.
LANGUAGES = {".py": "python", ".sh": "sh", ".toml": "toml", ".yml": "yaml", "": "text"}


def on_files(files: Files, config: MkDocsConfig) -> None:
    sources = [HOME, *DOCS.rglob("*.md")]
    for source in sources:  # it grows as links are found
        address = address_of(source)
        if not address.endswith(".md"):
            files.append(File.generated(config, address, abs_src_path=str(source)))
            continue
        text, targets = relinked(source)
        sources += sorted(each for each in targets - {*sources} if not each.is_relative_to(DOCS))
        if source.is_relative_to(DOCS):
            files.src_uris[address].content_string = text
        else:
            files.append(File.generated(config, address, content=text))


def address_of(path: Path) -> str:
    """Where a file or a folder of the repository lies in the site."""
    if path == HOME:
        return "index.md"
    if path.is_relative_to(DOCS):
        return path.relative_to(DOCS).as_posix()
    # MkDocs leaves out what starts with a dot, such as .ci/run.
    address = "/".join(["repository", *(part.lstrip(".") for part in path.relative_to(ROOT).parts)])
    return address + ".md" * (path.suffix in LANGUAGES)


def relinked(source: Path) -> tuple[str, set[Path]]:
    """A page's Markdown with the site's links, and the files that those lead to."""
    targets = set()

    def moved(link: re.Match[str]) -> str:
        if not (link[1] and (target := (source.parent / link[1]).resolve()).exists()):
            return link[0]  # MkDocs reports a link that leads nowhere
        targets.add(target)
        return posixpath.relpath(address_of(target), posixpath.dirname(address_of(source)) or ".")

    return LINK.sub(moved, markdown_of(source)), targets


def markdown_of(path: Path) -> str:
    if path.suffix == ".md":
        return path.read_text("utf-8")
    heading = f"# {path.relative_to(ROOT).as_posix()}\n\n"
    if path.is_dir():
        names = sorted(each.name for each in path.glob("[!._]*"))
        return heading + "".join(f"- [{name}]({path.name}/{name})\n" for name in names)
    return f"{heading}````{LANGUAGES[path.suffix]}\n{path.read_text('utf-8')}````\n"
