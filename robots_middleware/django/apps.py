from typing import Any

from django.apps import AppConfig
from django.conf import settings
from django.core import checks
from django.core.signals import setting_changed
from django.template import engines
from django.template.backends.django import DjangoTemplates
from django.utils.module_loading import import_string

_TAG_LIBRARY = "robots_middleware.django.templatetags.robots_middleware"


# The checks need the tools, which a worker must not load. So they are imported only when Django runs them.


def _check_setup(**options: Any) -> list[checks.CheckMessage]:
    from ._checks import check_setup

    return check_setup()


def _check_deployment(**options: Any) -> list[checks.CheckMessage]:
    from ._checks import check_deployment

    return check_deployment()


def _add_builtin_tag(setting: str = "TEMPLATES", **signal: Any) -> None:
    """To the project's own engines, so that {% robots_meta %} needs no {% load %}."""
    for config in settings.TEMPLATES if setting == "TEMPLATES" else ():
        options: Any = config.get("OPTIONS", {})
        builtins = options.get("builtins", [])
        if _TAG_LIBRARY not in builtins and issubclass(import_string(str(config["BACKEND"])), DjangoTemplates):
            config["OPTIONS"] = {**options, "builtins": [*builtins, _TAG_LIBRARY]}
            # Another app may have asked for the engines already.
            vars(engines).pop("templates", None)
            vars(engines).update(_templates=None, _engines={})


class RobotsConfig(AppConfig):
    name = "robots_middleware.django"
    label = "robots_middleware"

    def ready(self) -> None:
        checks.register(_check_setup, "robots")
        checks.register(_check_deployment, "robots", deploy=True)
        _add_builtin_tag()
        setting_changed.connect(_add_builtin_tag)
