"""Beespace lets many coding agents work on one codebase without colliding."""

__version__ = "0.1.0"
