"""A pod on another machine, whatever puts it there.

The pod has a clone at the same path as the worker's. Only git objects and a `State` pass between the two, so the
worker's copy is written by the worker's git alone, and can be read with no sandbox and no pod.
"""
