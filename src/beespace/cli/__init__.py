"""The commands: each translates one request and renders its answer."""
