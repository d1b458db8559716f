"""Foci in biosensor images, and the association of a per-frame signal with migration states."""
