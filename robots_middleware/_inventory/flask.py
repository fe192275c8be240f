"""The routes of a Flask app."""

import re
from collections.abc import Callable, Mapping
from typing import Any

from flask import Flask
from werkzeug.exceptions import HTTPException
from werkzeug.routing import MapAdapter, Rule

from .._engine.routes import Route
from .._plumbing.urls import encode_path
from ..tags._marks import Marks
from .common import NEEDS_LOGIN, REDIRECTS, installed_packages, module_of, path_pattern, unfit_by_path, wrapped_by_login


def describe(app: Flask, rule: Rule, marks: Marks, bind: Callable[[str], MapAdapter]) -> Route:
    """`bind` gives the app's matcher for a host."""
    literals = re.split(r"<[^<>]*>", rule.rule)
    view = app.view_functions.get(rule.endpoint)
    cls = getattr(view, "view_class", None)

    def accepts(path: str, host: str) -> bool:
        try:
            return bind(host).match(path, "GET", return_rule=True)[0] is rule
        except HTTPException:
            return False

    def reverse(arguments: Mapping[str, Any], mount: str) -> str:
        if len(literals) == 1 and not arguments:
            return mount + encode_path(rule.rule)
        return app.url_for(rule.endpoint, _external=True, **arguments)

    if rule.redirect_to or rule.alias or rule.build_only:
        unfit: str | None = REDIRECTS
    elif rule.subdomain or rule.host:
        unfit = "it is on a host of its own"
    else:
        unfit = NEEDS_LOGIN if wrapped_by_login(view, getattr(cls, "get", None)) else unfit_by_path(rule.rule)
    listable = view and "GET" in (rule.methods or ["GET"]) and not (rule.subdomain or rule.host or rule.redirect_to)
    blueprint = app.blueprints.get(rule.endpoint.rpartition(".")[0])
    pattern = path_pattern(literals)
    return Route(
        rule.rule,
        pattern if rule.strict_slashes else pattern.removesuffix("$").removesuffix("/"),
        accepts,
        marks,
        reverse if listable else None,
        len(literals) > 1,
        unfit,
        installed_packages(module_of(cls or view), getattr(blueprint, "import_name", None))
        - {app.import_name.partition(".")[0]},
    )
