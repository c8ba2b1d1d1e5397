"""Mounted modules: Amplifier's five protocols, a coordinator, bundles, hooks and MCP."""
