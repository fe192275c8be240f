from django.apps import AppConfig
from django.core import checks
from django.template import Engine

_TAG_LIBRARY = "robots_middleware.django.templatetags.robots_middleware"


class RobotsConfig(AppConfig):
    name = "robots_middleware.django"
    label = "robots_middleware"

    def ready(self) -> None:
        from ._checks import check_deployment, check_setup

        checks.register(check_setup, "robots")
        checks.register(check_deployment, "robots", deploy=True)
        # So that {% robots_meta %} needs no {% load %}.
        if _TAG_LIBRARY not in Engine.default_builtins:
            Engine.default_builtins = [*Engine.default_builtins, _TAG_LIBRARY]
