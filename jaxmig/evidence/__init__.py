"""Whether the data need a state: held-out scores, and the laws that must agree."""
