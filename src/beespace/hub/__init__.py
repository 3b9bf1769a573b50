"""The hub: all shared state and every rule."""
