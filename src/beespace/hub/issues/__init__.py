"""The issue tracker, with the records and the JSON of `bd`."""
