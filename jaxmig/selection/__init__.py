"""Choosing among models, and checking the one that was chosen."""
