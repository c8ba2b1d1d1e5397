"""Runs that outlive their process: a journal in SQLite, or a workflow on Temporal."""
