"""Differences between conditions."""
