"""Small modules with no crawler rules in them: URLs, patterns, HTTP, waiting, Redis and the clock."""
