"""Text to a tree of frozen nodes with positions, and syntax errors with hints."""
