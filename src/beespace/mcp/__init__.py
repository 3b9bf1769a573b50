"""The hive tools, over MCP. Each translates one request and renders its answer."""
