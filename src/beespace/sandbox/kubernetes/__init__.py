"""Pods in a Kubernetes cluster. Only `backend` and `choice` load without the extra of that name."""
