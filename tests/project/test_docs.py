"""The manual is true: its examples run, its module reference is current, and its links resolve.

`PYTHONPATH=tests python tests/project/test_docs.py` writes the generated parts of docs/modules.md.
"""

import re
import shutil
import tomllib
from dataclasses import fields
from urllib.parse import unquote

import pytest
from support.manual import ROOT, options_of, read, rows, run_page, without_blocks

import qplan
from qplan import Limits, ModuleRegistry, events
from qplan.cli import COMMANDS
from qplan.planner.listing import module_entry
from qplan.values import FUNCTIONS

TOPICS = """
    agents language embedding command-line diagnostics from-typescript modules tables sql permissions architecture
    tooling frameworks
"""
PAGES = [
    "README.md",
    "CONTRIBUTING.md",
    "docs/flows.md",
    "docs/review.md",
    *(f"docs/{topic}.md" for topic in TOPICS.split()),
]
MARKDOWN = sorted(
    path.relative_to(ROOT).as_posix()
    for pattern in ("*.md", *(f"{folder}/**/*.md" for folder in ("docs", "examples", "benchmarks", "tests", "editors")))
    for path in ROOT.glob(pattern)
)
#: Their usage needs a server, a model or a person.
NOT_SELF_CONTAINED = {"http", "ai", "approve"}


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("page", PAGES)
def test_the_examples(page, scratch, capsys):
    run_page(read(page), capsys)


@pytest.mark.parametrize(
    "text",
    [
        "```qplan\nprint 1\n```\n```output\n2\n```",
        "```qplan\nprint x ?? 1\n```",
        "```qplan\n# unused.qp\nprint 1\n```",
        "```python\nprint(1)\n```\n```output\n1\n2\n```",
        "```console\n$ echo 1\n2\n```",
        "```console\n$ exit 1\n```",
        "| Expression | Value |\n|---|---|\n| `1 == 1` | `1` |\n",
    ],
)
def test_a_false_example_is_caught(text, scratch, capsys):
    with pytest.raises(AssertionError):
        run_page(text, capsys)


def anchors(text):
    """As GitHub makes them from headings."""
    found = set()
    for heading in re.findall(r"(?m)^#+ (.*)", without_blocks(text)):
        slug = re.sub(r"[^\w -]", "", heading.strip().lower()).replace(" ", "-")
        found.add(next(each for each in (slug, *(f"{slug}-{n}" for n in range(1, 99))) if each not in found))
    return found


@pytest.mark.parametrize("page", MARKDOWN)
def test_the_links(page):
    broken = []
    for link in re.findall(r"\]\(([^)\s]+)", re.sub(r"`[^`\n]*`", "", without_blocks(read(page)))):
        if not re.match(r"[a-z]+:", link):
            path, _, anchor = unquote(link).partition("#")
            target = (ROOT / page).parent / path if path else ROOT / page
            if not target.exists() or (anchor and anchor not in anchors(read(target))):
                broken.append(link)
    assert not broken


@pytest.mark.parametrize(
    ("topic", "names"),
    [
        ("language", FUNCTIONS),
        ("command-line", [*COMMANDS, *options_of("run", "validate", "modules")]),
        ("permissions", [each.name for each in fields(Limits)]),
        ("embedding", [name for name in dir(qplan.ExecutionContext) if name[0] != "_"]),
        (
            "embedding",
            [each.type for name, each in vars(events).items() if hasattr(each, "type") and "Event" not in name],
        ),
    ],
)
def test_a_page_leaves_out_no_name(topic, names):
    code = " ".join(re.findall(r"`([^`\n]+)`", without_blocks(read(f"docs/{topic}.md"))))
    assert set(names) - set(re.findall(r"[\w-]+", code)) == set()


def test_the_readme_lists_every_page_and_extra():
    readme = read("README.md")
    assert {page.name for page in ROOT.glob("docs/*.md")} == set(re.findall(r"(?m)^\| \[.*?\]\(docs/(.*?)\)", readme))
    listed = {name for row in rows(readme, "extra") for name in re.findall(r"[\w-]+", row["extra"])}
    assert listed == set(tomllib.loads(read("pyproject.toml"))["project"]["optional-dependencies"])


def test_the_stated_limits_are_the_defaults():
    stated = {row["Limit"]: row["Default"].replace(",", "") for row in rows(read("docs/permissions.md"), "Limit")}
    assert stated == {name: str(value).lower() for name, value in vars(Limits()).items()}


def reference(module):
    """The entry that a model sees, laid out for a page."""
    entry, _, usage = module_entry(module).partition("\n```qplan\n")
    _, about, *signatures = entry.split("\n")
    parts = [about, "\n".join(["```text", *signatures, "```"])]
    operations = module.operations.values()
    for title, found in (
        ("Pure", [each.label for each in operations if each.traits.pure]),
        ("Read-only", [each.label for each in operations if each.read_only and not each.traits.pure]),
    ):
        if found:
            parts.append(f"{title}." if len(found) == len(operations) else f"{title}: `{'`, `'.join(found)}`.")
    if usage and module.id not in NOT_SELF_CONTAINED:
        parts.append(f"```qplan\n{usage}")
    return "\n\n".join(parts)


def regenerated(text):
    for module in ModuleRegistry().descriptions():
        before, start, rest = text.partition(f"<!-- generated: {module.id} -->\n")
        assert start, f"docs/modules.md needs `<!-- generated: {module.id} -->` and `<!-- end -->` lines"
        text = f"{before}{start}{reference(module)}\n{rest[rest.index('<!-- end -->') :]}"
    return text


def test_the_module_reference_is_current():
    text = read("docs/modules.md")
    assert text == regenerated(text), "run: PYTHONPATH=tests python tests/project/test_docs.py"
    assert text.count("<!-- generated:") == len(ModuleRegistry().ids())


if __name__ == "__main__":
    (ROOT / "docs/modules.md").write_text(regenerated(read("docs/modules.md")), encoding="utf-8")
