"""qad as tools for any MCP client."""
