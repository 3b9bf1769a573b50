"""What one machine does in the background for its workspaces."""
