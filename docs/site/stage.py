"""stage.py FOLDER PLAYGROUND: gathers the pages into FOLDER/pages for MkDocs, and writes FOLDER/mkdocs.yml.

The pages keep their places in the repository, so their links to each other stay as they are. A source file or a folder
that a page links to gets a page of its own, and the link is pointed there. A link to something that does not exist is
left alone, for MkDocs to report. PLAYGROUND is the folder of the built playground, which is copied in.
"""

import json
import re
import shutil
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
FOLDER = Path(sys.argv[1]).resolve()
PAGES = FOLDER / "pages"
SHOWN_AS_THEY_ARE = {".css", ".gif", ".html", ".png", ".svg"}
LANGUAGES = {
    ".cpp": "cpp",
    ".hpp": "cpp",
    ".py": "python",
    ".cmake": "cmake",
    ".js": "js",
    ".json": "json",
    ".sh": "sh",
}
# Code is matched first, so that something like f[0](x) inside it is not taken for a link.
CODE_OR_LINK = re.compile(
    r"^```.*?^```|`[^`\n]*`|(?:(?<=\]\()|(?<= src=\")|(?<= href=\"))([^)\"#?\s:]+)(?=[)\"#?\s])", re.S | re.M
)
UNSEARCHED = "---\nsearch:\n  exclude: true\n---\n\n"

API_PAGE = """# Reference from the headers

Doxygen generates these pages from the comments in voxgrad's public headers. They have a search box of their own.

- [All functions and types](api/namespacevoxgrad.html)
- [Classes and option structs](api/annotated.html)
- [Headers](api/files.html)
"""

staged: set[Path] = set()
listed: set[str] = set()  # in the navigation


def suffix_of(path: Path) -> str:
    """What must be added to a link to `path`, so that it leads to a page."""
    if path.is_dir():
        return "/folder.md"
    return "" if path.suffix == ".md" or path.suffix in SHOWN_AS_THEY_ARE else ".md"


def with_staged_links(markdown: str, folder: Path) -> str:
    def follow(match: re.Match[str]) -> str:
        if not match[1] or not (target := (folder / match[1]).resolve()).exists():
            return match[0]
        stage(target)
        return match[1].rstrip("/") + suffix_of(target)

    return CODE_OR_LINK.sub(follow, markdown)


def stage(path: Path) -> None:
    """Puts one file or folder among the pages, together with everything that it links to."""
    if path in staged:
        return
    staged.add(path)
    name = path.relative_to(ROOT)
    destination = PAGES / f"{name}{suffix_of(path)}"
    destination.parent.mkdir(parents=True, exist_ok=True)
    if path.is_dir():
        listing = "".join(
            f"- [{child.name}]({child.name})\n" for child in sorted(path.iterdir()) if child.suffix in LANGUAGES
        )
        destination.write_text(f"{UNSEARCHED}# {name}\n\n{with_staged_links(listing, path)}")
    elif path.suffix in SHOWN_AS_THEY_ARE:
        shutil.copy(path, destination)
    elif path.suffix == ".md":
        destination.write_text(with_staged_links(path.read_text(), path.parent))
    else:
        destination.write_text(
            f"{UNSEARCHED}# {name}\n\n`````{LANGUAGES.get(path.suffix, '')}\n{path.read_text()}\n`````\n"
        )


def pages(*patterns: str) -> list[str]:
    """Stages the files that match and returns their names, leaving out those that an earlier call has returned."""
    found = [path for pattern in patterns for path in sorted(ROOT.glob(pattern))]
    names = [name for name in dict.fromkeys(str(path.relative_to(ROOT)) for path in found) if name not in listed]
    listed.update(names)
    for path in found:
        stage(path)
    return names


navigation = [
    {"Home": pages("README.md")[0]},
    {"Playground": pages("playground/index.html")[0]},
    {"Lessons": pages("docs/walkthroughs/README.md", "docs/walkthroughs/*.md")},
    {"Workshop": pages("docs/workshop.md")[0]},
    {"Examples": pages("examples/README.md")[0]},
    {"Convolution explorer": pages("docs/explorer.html")[0]},
    {"voxseg": pages("voxseg/README.md", "voxseg/docs/*.md")},
    {"Guides": pages("docs/install.md", "docs/*.md", "CHANGELOG.md", "CONTRIBUTING.md")},
    {"Reference": [*pages("docs/reference/*.md"), "api.md"]},
]
stage(ROOT / "docs/site/style.css")
shutil.copy(ROOT / "docs/explorer.js", PAGES / "docs")
shutil.copytree(sys.argv[2], PAGES / "playground", dirs_exist_ok=True)
playground = PAGES / "playground/index.html"
playground.write_text(playground.read_text().replace("<body>", '<body class="on-site">'))  # so it links to the lessons
(PAGES / "api.md").write_text(API_PAGE)
settings = {"INHERIT": str(ROOT / "docs/site/mkdocs.yml"), "docs_dir": "pages", "site_dir": "html", "nav": navigation}
(FOLDER / "mkdocs.yml").write_text(json.dumps(settings, indent=2))  # JSON is valid YAML
