"""Costly URLs: their patterns, the budget, the pass and the page with its button. Import from the package root."""
