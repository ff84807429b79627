"""The manual's code runs, its links lead somewhere, and every public name is documented."""

import doctest
import importlib
import inspect
import os
import pkgutil
import re
import subprocess
import sys
from functools import cached_property
from pathlib import Path

import pytest
import rfcv

ROOT = Path(__file__).resolve().parent.parent
TOPICS = sorted(ROOT.glob("docs/*.md"))
PAGES = [ROOT / "README.md", *TOPICS]
BLOCK = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)
MODULES = [each.name for each in pkgutil.walk_packages(rfcv.__path__, "rfcv.")]
PUBLIC_MODULES = ["rfcv", *(name for name in MODULES if "._" not in name)]


def text_of(path):
    return path.read_text(encoding="utf-8")


def code_of(page):
    """A page's Python blocks as one program, each line at its own number."""
    text, code = text_of(page), ""
    for block in BLOCK.finditer(text):
        code += "\n" * (text.count("\n", 0, block.start(1)) - code.count("\n")) + block[1]
    return code


def run_python(folder, *arguments, stdin=""):
    done = subprocess.run(
        [sys.executable, "-X", "utf8", *arguments],
        input=stdin,
        cwd=folder,
        env=os.environ | {"MPLBACKEND": "agg"},
        capture_output=True,
        encoding="utf-8",
        timeout=600,
    )
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("page", [page for page in PAGES if code_of(page)], ids=lambda p: p.name)
def test_a_pages_code_runs(page, tmp_path):
    runner = "import sys; exec(compile(sys.stdin.read(), sys.argv[1], 'exec'))"
    run_python(tmp_path, "-c", runner, page, stdin=code_of(page))


@pytest.mark.parametrize("script", sorted(ROOT.glob("examples/*.py")), ids=lambda p: p.name)
def test_an_example_runs(script, tmp_path):
    run_python(tmp_path, script)


def docstring_examples():
    modules = map(importlib.import_module, ["rfcv", *MODULES])
    found = (test for module in modules for test in doctest.DocTestFinder().find(module))
    return [test for test in found if test.examples]


@pytest.mark.parametrize("example", docstring_examples(), ids=lambda test: test.name)
def test_a_docstrings_example_prints_what_it_shows(example, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    example.globs = {}  # A reader has none of the module's private names.
    runner = doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS)
    assert runner.run(example).failed == 0


@pytest.mark.parametrize("page", PAGES, ids=lambda p: p.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!\w+:)([^)#\s]+)", BLOCK.sub("", text_of(page)))
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda p: p.name)
def test_links_lead_to_headings(page):
    def anchors(path):
        headings = re.findall(r"^#+ (.*)", BLOCK.sub("", text_of(path)), re.MULTILINE)
        return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}

    links = re.findall(r"\]\((?!\w+:)([^)#\s]*)#([^)]+)", text_of(page))
    assert [
        (to, name) for to, name in links if name not in anchors(page.parent / to if to else page)
    ] == []


def test_the_readme_lists_every_page():
    readme = text_of(ROOT / "README.md")
    assert [page.name for page in TOPICS if f"(docs/{page.name})" not in readme] == []


def public_names():
    """Each exported object, and each method and property of an exported class."""
    for module in map(importlib.import_module, PUBLIC_MODULES):
        yield module.__name__, module
        for name in set(module.__all__) - {"__version__"}:
            exported = getattr(module, name)
            yield f"{module.__name__}.{name}", exported
            members = inspect.getmembers(exported) if inspect.isclass(exported) else []
            for member, value in members:
                defined = callable(value) or isinstance(value, property | cached_property)
                if defined and not member.startswith("_") and not hasattr(Warning, member):
                    yield f"{module.__name__}.{name}.{member}", value


def test_every_public_name_has_a_docstring():
    def docstring(value):
        # A class must not pass on its base's docstring; a method may.
        return value.__doc__ if inspect.isclass(value) else inspect.getdoc(value)

    assert sorted(name for name, value in public_names() if not docstring(value)) == []


def test_the_reference_lists_every_public_name():
    listed = set(re.findall(r"\w+", " ".join(text_of(ROOT / "docs/reference.md").split("`")[1::2])))
    assert sorted(name for name, _ in public_names() if name.split(".")[-1] not in listed) == []
