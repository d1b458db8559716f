"""Figures. Each takes a Matplotlib `ax` or `fig`, makes one if none is given, and returns it."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
