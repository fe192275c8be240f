"""One small blog, written once for each stack. Run `python -m example_apps --help`."""
