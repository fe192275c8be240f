"""The routes of a Flask app."""

import re
from collections.abc import Callable, Mapping
from typing import Any

from flask import Flask
from werkzeug.exceptions import HTTPException
from werkzeug.routing import MapAdapter, Rule

from .._plumbing.urls import encode_path
from .._site.routes import BEHIND_A_LOGIN, Route, has_login_decorator, path_pattern
from ..tags._marks import Marks, marks_on, module_of


def routes_of(views: Any) -> list[Route]:
    """`views` is the app's `AppViews`."""
    rules = views.app.url_map.iter_rules()
    return [_describe(views.app, rule, views.marks_of(rule.endpoint, "GET"), views.bind) for rule in rules]


def mounted_routes(prefix: str, views: Any) -> list[Route]:
    """Those of an app under DispatcherMiddleware, for their marks. `views` is None if the app is not Flask's."""
    start = path_pattern([prefix]).removesuffix("$")

    def below(route: Route) -> Route:
        return route._replace(
            template=prefix + route.template,
            pattern=start + route.pattern,
            accepts=lambda path, host: route.accepts(path.removeprefix(prefix), host),
            reverse=None,
        )

    # A mount keeps every path under it, matched or not.
    rest = Route("/<path:path>", "/*$", lambda path, host: True, marks_on(views and views.app), None, True)
    return [below(route) for route in [*(routes_of(views) if views else ()), rest]]


def _describe(app: Flask, rule: Rule, marks: Marks, bind: Callable[[str], MapAdapter]) -> Route:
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

    blueprint = app.blueprints.get(rule.endpoint.rpartition(".")[0])
    unlisted = BEHIND_A_LOGIN if has_login_decorator(view) or has_login_decorator(getattr(cls, "get", None)) else None
    listable = view and "GET" in (rule.methods or ["GET"]) and not (rule.subdomain or rule.host or rule.redirect_to)
    pattern = path_pattern(literals)
    return Route(
        rule.rule,
        pattern if rule.strict_slashes else pattern.removesuffix("$").removesuffix("/"),
        accepts,
        marks,
        reverse if listable else None,
        len(literals) > 1,
        "it is a second path to a page" if rule.alias else unlisted,
        (module_of(cls or view), getattr(blueprint, "import_name", None)),
    )
