"""MCP and Inspect."""
