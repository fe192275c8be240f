"""Costly URLs: their patterns, the signs of an overload, the budget and the button. Import from the package root."""
