"""Holds `qplan.lark`, the grammar of the plan language."""
