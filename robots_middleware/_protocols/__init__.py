"""Translates ASGI and WSGI for the engine. Every adapter but Django's is one of these with a `Framework`."""
