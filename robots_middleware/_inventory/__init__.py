"""Lists each framework's routes as plain values. It is read for a sitemap or a tool, and never for a page."""
