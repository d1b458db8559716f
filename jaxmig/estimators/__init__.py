"""The two public estimators and their results."""
