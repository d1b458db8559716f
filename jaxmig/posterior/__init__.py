"""Posteriors by NUTS, and the parts from which users write NumPyro models of their own."""
