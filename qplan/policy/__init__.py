"""What a run may do: its limits and permissions, and what must not leave it."""
