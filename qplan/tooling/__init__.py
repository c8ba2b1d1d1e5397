"""Tools around the language: the canonical layout, the flowchart, and OpenTelemetry spans."""
