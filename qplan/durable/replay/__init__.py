"""One pass through a plan against the journal of its earlier passes."""
