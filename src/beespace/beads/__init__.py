"""The beads file format and the `bd` program."""
