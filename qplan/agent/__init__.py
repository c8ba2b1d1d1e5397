"""Plans as one tool of an agent: `PlanTool` and its parts."""
