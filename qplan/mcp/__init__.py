"""MCP: a client that makes modules of a server's tools, and a server that runs plans."""
