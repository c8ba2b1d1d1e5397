"""Text to a tree of nodes with spans, and syntax errors with hints."""
