"""Estimate walks from tracks, and say how sure the estimates are."""
