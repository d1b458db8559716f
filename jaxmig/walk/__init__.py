"""The persistent random walk: step laws, densities, the likelihood and simulation."""
