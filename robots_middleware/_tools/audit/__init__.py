"""Findings: the mistakes that `check`, Django's system checks and the editor report."""
