"""Every example, and every Python block of the README and the docs, runs as a user would run it."""

import os
import re
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^( *)```(?:python|py)\b.*?\n(.*?)^\1```", re.MULTILINE | re.DOTALL)
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
#: What must hold of the figures that end an example's lines, in order.
CLAIMS = {
    "across_processes": lambda *yields: len(yields) == 4 and yields[-1] > 0.7,
    "cartpole": lambda replayed: replayed >= 400,
    "f1_thresholds": lambda before, after: after > before + 0.02,
    "gradient_boosting": lambda before, after: after > before,
    "mountain_car": lambda before, after: after < before - 3,
    "pid": lambda before, after: after < 0.8 * before,
    "pipeline": lambda before, after: after > 0.95 > before,
    "quickstart": lambda before, after: after > 0.95 > before,
    "rules_and_reinforce": lambda reinforce, rules: reinforce > 50 and rules > 400,
}


def python(folder, *arguments):
    environment = {**os.environ, "MPLBACKEND": "agg", "PYTHONUTF8": "1"}
    done = subprocess.run(
        [sys.executable, *arguments],
        cwd=folder,
        env=environment,
        capture_output=True,
        encoding="utf-8",
        timeout=600,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def code_of(page):
    """The page's blocks, each at its own line, so that a traceback points into the page."""
    text, code = page.read_text(encoding="utf-8"), ""
    for block in BLOCK.finditer(text):
        code += "\n" * (text.count("\n", 0, block.start(2)) - code.count("\n")) + textwrap.dedent(block[2])
    return code


@pytest.mark.parametrize("page", [page for page in PAGES if code_of(page)], ids=lambda page: page.name)
def test_a_pages_code_runs(page, tmp_path):
    # With -c there is no script for worker processes to import again, as in a notebook.
    python(tmp_path, "-c", f"exec(compile({code_of(page)!r}, {str(page)!r}, 'exec'))")


@pytest.mark.parametrize("example", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.stem)
def test_an_example_ends_in_a_result(example, tmp_path):
    output = python(tmp_path, str(example))
    figures = map(float, re.findall(r": +(-?[\d.]+)$", output, re.MULTILINE))
    assert CLAIMS[example.stem](*figures), output
    for name in re.findall(r"^Wrote (\S+)$", output, re.MULTILINE):
        assert (tmp_path / name).read_bytes().startswith(b"\x89PNG")


def test_the_readme_links_to_every_page_and_to_nothing_else():
    links = re.findall(r"\]\((?!http)([^)#]+)", PAGES[0].read_text(encoding="utf-8"))
    assert [link for link in links if not (ROOT / link).exists()] == []
    assert {page for page in PAGES[1:] if page.stem != "index"} <= {ROOT / link for link in links}


def test_importing_the_package_loads_little_beyond_scikit_learns_base(tmp_path):
    code = "import sys, sklearn.base; old = set(sys.modules); import pgpeopt; print(*set(sys.modules) - old)"
    packages = {name.partition(".")[0] for name in python(tmp_path, "-c", code).split()}
    assert packages - sys.stdlib_module_names == {"pgpeopt"}
