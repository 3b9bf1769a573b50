"""Benchmarks. They run on loopback, in scratch folders, and end by themselves."""
