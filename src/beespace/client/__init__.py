"""What commands share: finding the workspace, its credentials and its hub."""
