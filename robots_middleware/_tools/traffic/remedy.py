"""The one block of Python that carries out a report's actions. It is run and judged before it is shown."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import chain
from typing import Any, NamedTuple

from ..._plumbing.errors import PolicyError
from ...bots._catalogue import tokens_for
from ...bots._options import Enforce
from ...costly._options import Costly
from ...policy import Policy
from ...robots_txt._narrowing import lines_of
from ..apps import AppTarget
from ..site_view import SiteView
from .source import STAND_IN, call

_FOR_A_FILE = (
    "robots.txt can only ask. robots-middleware, the Python package that made this report, can also turn bots away. "
    "Install it in your app, as its README shows, with this as the policy. It then serves {}, which the app must find."
)
_FOR_AN_APP = "Put this into the file that has your Policy{}. Keep the policy's other arguments."


class Change(NamedTuple):
    """What one action needs of the policy."""

    # Whether a site that has the change treats the log's requests as the action says.
    works: Callable[[SiteView], bool]
    # As Python.
    group: str = ""
    # Arguments for Enforce. Empty for plain enforcement, and None if none is needed.
    enforce: Mapping[str, bool] | None = None
    # Patterns for Costly, each with whether it may be disallowed too.
    costly: Mapping[str, bool] | None = None
    budget: float | None = None


class Remedy:
    def __init__(self, view: SiteView, file: str | None, fetched: Callable[[], Iterable[tuple[str, str]]]) -> None:
        """`file` is the robots.txt that stands for the policy. `fetched` gives search engines' names and targets."""
        self._view = self._mended = view
        self._file, self._fetched = file, fetched
        self._changes: list[Change] = []
        self._arguments: dict[str, str] = {}
        # The owner's values that the arguments name.
        self._names: dict[str, Any] = {}

    def include(self, change: Change) -> bool:
        """False, with nothing changed, if it would not work or a search engine would lose a page by it."""
        left_open = [change._replace(costly=dict.fromkeys(change.costly, False))] if change.costly else []
        for version in change, *left_open:
            arguments = dict(self._arguments_for([*self._changes, version]))
            try:
                mended = self._run(arguments)
            except PolicyError:
                continue
            if all(each.works(mended) for each in (*self._changes, version)) and not self._loses_pages(mended):
                self._changes, self._arguments, self._mended = [*self._changes, version], arguments, mended
                return True
        return False

    def _arguments_for(self, changes: Sequence[Change]) -> Iterator[tuple[str, str]]:
        rules = [f"Path({json.dumps(self._file)})"] if self._file else []
        if rules := rules + list(dict.fromkeys(change.group for change in changes if change.group)):
            yield "rules", f"[{', '.join(rules)}]"
        enforcer = self._view.settings.enforcer
        present, needs = enforcer.options._arguments if enforcer else {}, [each.enforce for each in changes]
        more = {name: True for options in needs for name in options or () if not present.get(name)}
        if more or (any(each is not None for each in needs) and (not enforcer or enforcer.options._report_only)):
            yield "enforce", call(Enforce, present | more, self._names).replace("Enforce()", "True")
        if of_costly := [change for change in changes if change.costly is not None]:
            yield "costly", self._costly(of_costly)

    def _costly(self, changes: Sequence[Change]) -> str:
        present = self._view.settings.costly
        paths = {path: path in present._disallowed for path in present._paths} if present else {}
        # An owner who has chosen to disallow nothing is not overruled.
        may_close = not present or bool(present._disallowed)
        paths |= {p: may_close and closes for c in changes for p, closes in (c.costly or {}).items() if p not in paths}
        closed = [path for path in paths if paths[path]]
        arguments: dict[str, Any] = dict(present._arguments) if present else {}
        arguments["budget"] = arguments.get("budget") or max(change.budget or 0 for change in changes) or None
        arguments["disallow"] = len(closed) == len(paths) or closed or False
        return call(Costly, arguments, self._names, list(paths) if len(paths) > 1 else next(iter(paths)))

    def _imports(self, arguments: Mapping[str, str]) -> str:
        used = {*re.findall(r"\b(\w+)\(", " ".join(arguments.values())), *["Policy"] * bool(self._file)}
        ours = ", ".join(name for name in ("Costly", "Enforce", "Group", "Policy", "Verify") if name in used)
        lines = ["from pathlib import Path"] * ("Path" in used) + [f"from robots_middleware import {ours}"] * bool(ours)
        return "\n".join(lines)

    def _run(self, arguments: Mapping[str, str]) -> SiteView:
        """The site as it would be. Whatever the text has from the log is within a quoted string."""
        view, names = self._view, dict(self._names)
        exec(self._imports(arguments), names)
        if self._file:
            # The file may have come from a URL or a pipe.
            names["Path"] = lambda name: view.matcher.parts[0]
        given = {name: eval(text, names) for name, text in arguments.items()}
        given["rules"] = [*(() if self._file else view.matcher.parts), *given.get("rules", ())]
        settings = view.settings
        given.setdefault("enforce", settings.enforcer.options if settings.enforcer else False)
        given.setdefault("costly", settings.costly)
        return AppTarget(Policy(indexable=settings.indexable, **given), mount=view.mount).view()

    def _loses_pages(self, mended: SiteView) -> bool:
        """Of those that search engines fetched in the log, or that the sitemap lists."""
        before, after = self._mended.matcher.group_for, mended.matcher.group_for
        differs = cache(lambda engine: lines_of(before(engine).section) != lines_of(after(engine).section))
        if not any(map(differs, tokens_for("search"))):
            return False
        try:
            listed = [("Googlebot", target) for target in self._view.listed_targets]
        except Exception:
            return True
        return any(
            differs(engine) and not after(engine).section.allows(target) and before(engine).section.allows(target)
            for engine, target in chain(listed, self._fetched())
        )

    def about(self, host: str | None) -> dict[str, Any] | None:
        """As --json prints it."""
        if not self._changes or not self._arguments:
            return None
        imports, lines = self._imports(self._arguments), [f"{name}={text}," for name, text in self._arguments.items()]
        if self._file:
            where, text = (
                _FOR_A_FILE.format(self._file),
                [imports, "", "policy = Policy(", *map("    ".__add__, lines), ")"],
            )
        else:
            where = _FOR_AN_APP.format(f" for {host}" * bool(host))
            text = ["# At the top of the file:", imports, ""] * bool(imports)
            if "rules" in self._arguments and (self._view.in_code.parts or self._view.settings.rules.callable):
                text += ["# In the list of the policy's rules, after those that it has:", lines.pop(0)[7:-2] + ",", ""]
            text += ["# Inside Policy(...), in place of any arguments of these names:", *lines] * bool(lines)
        if any(STAND_IN in line for line in lines):
            text.append(f"# For each name that starts with {STAND_IN}, write what that argument has now.")
        block = "\n".join(text).strip()
        return {"imports": imports, "arguments": self._arguments, "host": host, "where": where, "text": block}
