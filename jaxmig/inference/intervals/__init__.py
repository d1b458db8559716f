"""How sure a fit is: intervals, profiles, the bootstrap, and comparisons of conditions."""
