"""The ``maizedet`` command. Only argument parsing lives here; the work is in ``maizedet.api``."""

from .main import main

__all__ = ['main']
