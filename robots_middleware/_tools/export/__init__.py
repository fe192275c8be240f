"""Writes a policy as configuration for a web server, which then applies it to the files that it sends itself."""
