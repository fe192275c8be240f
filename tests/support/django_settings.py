"""The project that Django tests start from. ROBOTS_TEST_POSTGRES_PORT moves it from SQLite to PostgreSQL."""

import atexit
import os
import shutil
import tempfile

_directory = tempfile.mkdtemp(prefix="robots-tests-")
atexit.register(shutil.rmtree, _directory, ignore_errors=True)

SECRET_KEY = "tests"
ALLOWED_HOSTS = ["*"]
USE_TZ = True
TIME_ZONE = "UTC"
LANGUAGE_CODE = "en"
LANGUAGES = [("en", "English"), ("fr", "French")]
STATIC_URL = "/static/"
STATIC_ROOT = _directory
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
ROOT_URLCONF = "tests.support.django_settings"
urlpatterns = []

DATABASES = {"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": f"{_directory}/db.sqlite3"}}
if _port := os.environ.get("ROBOTS_TEST_POSTGRES_PORT"):
    DATABASES["default"] = {
        "ENGINE": "django.db.backends.postgresql",
        "NAME": "postgres",
        "USER": "postgres",
        "HOST": "127.0.0.1",
        "PORT": _port,
    }

INSTALLED_APPS = [
    *(f"django.contrib.{name}" for name in ("admin", "auth", "contenttypes", "sessions", "messages", "staticfiles")),
    "rest_framework",
    "robots_middleware.django",
    "tests.support.shop",
]
MIDDLEWARE = ["robots_middleware.django.RobotsMiddleware"]
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ]
        },
    }
]
