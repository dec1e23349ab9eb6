"""The trainer and its parts. Those listed in __init__.pyi also serve plain `fit`."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
