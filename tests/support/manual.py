"""Follows a page of the manual, or one section, as a reader would, in an empty directory.

A code block is appended to the file that its first line names in a comment, or else, if it is Python, to main.py.
`console` and `pycon` blocks are run, and must print what the page shows. `...` stands for anything.
"""

import doctest
import os
import re
import subprocess
from contextlib import ExitStack

from .servers import free_port, listening, program

BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
FILE_NAME = re.compile(r"\{?# ([\w/]+\.\w+)(?: #\})?\n")
COMMAND = re.compile(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)
# NiceGUI behaves differently where it sees pytest's variables.
_OF_THE_TESTS = ("DJANGO_SETTINGS_MODULE", "PYTEST")


def follow(text, directory, programs):
    """`programs` is the directory that holds python and the installed commands."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith(_OF_THE_TESTS)}
    environment |= {"PATH": f"{programs}{os.pathsep}{os.environ['PATH']}", "PYTHONPATH": ""}
    # Python would take a file that is changed within the second for the one that it has compiled.
    environment["PYTHONDONTWRITEBYTECODE"] = "1"

    def run(command, **options):
        options |= {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True, "timeout": 120}
        return subprocess.run([program("bash"), "-c", command], cwd=directory, env=environment, **options)

    def succeed(command):
        result = run(command)
        assert result.returncode == 0, f"{command}\n{result.stdout}"

    if is_django := "# mysite/" in text:
        succeed("django-admin startproject mysite .")
    (directory / "main.py").touch()
    for language, code in BLOCK.findall(text):
        if language == "console":
            _converse(code, run, cwd=directory, env=environment)
        elif language == "pycon":
            (directory / "session.txt").write_text(f">>> from main import *\n{code}", "utf-8")
            succeed("python -m doctest -o ELLIPSIS session.txt")
        elif (named := FILE_NAME.match(code)) or language == "python":
            path = directory / (named[1] if named else "main.py")
            path.parent.mkdir(exist_ok=True)
            with path.open("a", encoding="utf-8") as file:
                file.write(code)
    succeed("python manage.py check && python manage.py shell -c 'import main'" if is_django else "python main.py")


def _converse(session, run, **where):
    """A command that ends with & is a server on port 8000, which lasts until the end of the block."""
    port = free_port()
    if "curl" in session:
        program("curl")
    with ExitStack() as servers:
        for command, shown in COMMAND.findall(session.replace("8000", str(port))):
            if command.endswith(" &"):
                servers.enter_context(listening(command.removesuffix(" &").split(), port, **where))
                continue
            printed = re.sub(r"(?m) +$", "", run(command).stdout)
            is_as_shown = doctest.OutputChecker().check_output(shown, printed, doctest.ELLIPSIS)
            assert is_as_shown, f"$ {command}\n{printed}\nThe page shows:\n{shown}"
