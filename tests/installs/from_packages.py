"""Run by `tox -e packaging`. Each way of installing goes into a fresh environment outside the checkout."""

import shutil
import subprocess
import sys

import pytest

from ..support.manual import follow
from ..support.servers import ROOT

UV = [sys.executable, "-m", "uv"]
FIND_ADMIN_FILES = """
from django.contrib.staticfiles.finders import find
from django.template.loader import get_template

get_template("admin/robots_editor/robotstext/change_form.html")
assert find("robots_editor/editor.css")
"""


def run(*command, cwd):
    result = subprocess.run(command, cwd=cwd, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    assert result.returncode == 0, result.stdout
    return result.stdout


def built(kind, directory):
    run(*UV, "build", f"--{kind}", "--out-dir", directory, cwd=ROOT)
    return next(directory.glob("robots_middleware-*")).as_uri()


def committed(directory):
    """A repository of the files as they are now, so that a change is tested before it is committed."""
    for name in run("git", "ls-files", "-co", "--exclude-standard", cwd=ROOT).splitlines():
        if (ROOT / name).exists():
            (directory / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, directory / name)
    for arguments in ("init", "add .", "-c user.name=test -c user.email=test@example.com commit -m test"):
        run("git", *arguments.split(), cwd=directory)
    return f"git+{directory.as_uri()}"


@pytest.mark.parametrize("kind", ["wheel", "sdist", "git"])
def test_the_readme_and_the_editor_work_once_installed(kind, tmp_path_factory):
    source, environment, site, project = (tmp_path_factory.mktemp(kind) for _ in range(4))
    url = committed(source) if kind == "git" else built(kind, source)
    run(*UV, "venv", "--python", sys.executable, environment, cwd=site)
    requirements = f"robots-middleware[all] @ {url}", "fastapi", "uvicorn", "django"
    run(*UV, "pip", "install", "--python", environment, *requirements, cwd=site)

    programs = environment / "bin"
    follow((ROOT / "README.md").read_text("utf-8"), site, programs)
    follow((ROOT / "docs" / "django-editor.md").read_text("utf-8"), project, programs)
    run(programs / "python", "manage.py", "shell", "-c", FIND_ADMIN_FILES, cwd=project)
    assert len(list(environment.glob("lib/*/site-packages/robots_middleware/py.typed"))) == 1
