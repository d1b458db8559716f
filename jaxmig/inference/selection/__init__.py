"""Which model: held-out comparisons of fits, and checks of one fit against its data."""
