"""Runs that outlive their process: a journal in SQLite, or a workflow on Temporal."""

from .records import CallInfo, RunInfo, RunWaiting, StoreError, Wait

__all__ = ["CallInfo", "RunInfo", "RunWaiting", "StoreError", "Wait"]
