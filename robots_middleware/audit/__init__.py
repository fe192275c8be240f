"""Explanations and checks, for the command line, the test helpers and Django. Private."""
