"""Conflicts, as workers find them."""
