"""Tasks: agent CLIs that a worker launches, each as an agent of its own on the branch `task-<id>`."""
