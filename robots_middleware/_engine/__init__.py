"""One request, step by step. Start at engine.py."""
