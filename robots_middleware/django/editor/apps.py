from django.apps import AppConfig
from django.db.models.signals import post_delete, post_save


class EditorConfig(AppConfig):
    name = "robots_middleware.django.editor"
    # "robots" belongs to django-robots, which is still installed during a move.
    label = "robots_editor"
    verbose_name = "Robots"
    default_auto_field = "django.db.models.BigAutoField"

    def ready(self) -> None:
        from ._saved import on_change

        for signal in (post_save, post_delete):
            signal.connect(on_change, sender=self.get_model("RobotsText"))
