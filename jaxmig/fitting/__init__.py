"""Finding the optimum: coordinates, the search, and the records of its result."""
