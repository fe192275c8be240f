from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("robots_editor", "0002_choices")]

    operations = [
        migrations.AddField(
            model_name=name,
            name="hidden",
            field=models.TextField(blank=True, db_default="", default=""),
        )
        for name in ("robotstext", "revision")
    ]
