from typing import Any

from django.apps import AppConfig
from django.core import checks
from django.template import Engine

_TAG_LIBRARY = "robots_middleware.django.templatetags.robots_middleware"


# The checks need the tools, which a worker must not load. So they are imported only when Django runs them.


def _check_setup(**options: Any) -> list[checks.CheckMessage]:
    from ._checks import check_setup

    return check_setup()


def _check_deployment(**options: Any) -> list[checks.CheckMessage]:
    from ._checks import check_deployment

    return check_deployment()


class RobotsConfig(AppConfig):
    name = "robots_middleware.django"
    label = "robots_middleware"

    def ready(self) -> None:
        checks.register(_check_setup, "robots")
        checks.register(_check_deployment, "robots", deploy=True)
        # So that {% robots_meta %} needs no {% load %}.
        if _TAG_LIBRARY not in Engine.default_builtins:
            Engine.default_builtins = [*Engine.default_builtins, _TAG_LIBRARY]
