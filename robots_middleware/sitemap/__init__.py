"""Sitemaps: entries, formats, building and stores. Import from the package root."""
