"""The adapter for Django. List this package in INSTALLED_APPS; it has no models."""

from ._middleware import RobotsMiddleware

__all__ = ["RobotsMiddleware"]
