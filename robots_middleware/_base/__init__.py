"""Plumbing that the topic packages share. Private."""
