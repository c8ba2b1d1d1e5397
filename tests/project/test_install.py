"""The package works outside the checkout, from a wheel and from a git URL."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_runs_a_plan(tmp_path, source):
    project, site = tmp_path / "project", tmp_path / "site"
    for name in ("qplan", "grammar", "stdlib_modules"):
        shutil.copytree(ROOT / name, project / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, project)
    pip, offline = (sys.executable, "-m", "pip"), ("--no-deps", "--no-build-isolation", "--no-index")
    if source == "wheel":
        run(*pip, "wheel", *offline, "--wheel-dir", tmp_path, project)
        (where,) = tmp_path.glob("*.whl")
    elif shutil.which("git"):
        for words in ("init", "add .", "-c user.name=test -c user.email=test@example.com commit -m test"):
            run("git", *words.split(), cwd=project)
        where = f"git+{project.as_uri()}"
    else:
        pytest.skip("git is not installed")
    run(*pip, "install", *offline, "--target", site, where)

    assert {each.name.partition("-")[0] for each in site.iterdir()} == {"qplan", "bin"}
    shipped = {path.relative_to(site / "qplan") for path in (site / "qplan").rglob("*")}
    assert {path.relative_to(project / "qplan") for path in (project / "qplan").rglob("*")} <= shipped
    outside = {"cwd": tmp_path, "env": {**os.environ, "PYTHONPATH": str(site)}}
    script = "import qplan.stdlib_modules.csv as a, qplan.grammar as b; print(a.__file__, b.__file__)"
    assert all(Path(path).is_relative_to(site) for path in run(sys.executable, "-c", script, **outside).split())
    assert run(site / "bin/qplan", "run", "-", input='csv parse text="a\\n1" -> r; print r', **outside) == '[{"a":1}]\n'
