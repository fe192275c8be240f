"""One policy on one app: its rules, its routes and its tags. The engine and the sitemap both build on this."""
