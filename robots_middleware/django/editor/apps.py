from django.apps import AppConfig
from django.db.models.signals import post_delete, post_save


class EditorConfig(AppConfig):
    name = "robots_middleware.django.editor"
    # "robots" belongs to django-robots, which is still installed during a move.
    label = "robots_editor"
    verbose_name = "Robots"
    default_auto_field = "django.db.models.BigAutoField"

    def ready(self) -> None:
        from ._cache import on_change

        for signal in (post_save, post_delete):
            signal.connect(on_change, sender=self.get_model("RobotsText"))

    def new_cache(self) -> object:
        """The adapter asks for this, and so need not import the editor."""
        from ._cache import EditedRules

        return EditedRules()
