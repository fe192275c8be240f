"""X-Robots-Tag: directives, how they add up, and the decorators. Import from the package root."""
