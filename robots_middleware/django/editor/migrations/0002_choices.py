from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("robots_editor", "0001_initial")]

    operations = [
        migrations.AddField(
            model_name=name,
            name="blocked",
            field=models.CharField(blank=True, db_default="", default="", max_length=255),
        )
        for name in ("robotstext", "revision")
    ]
