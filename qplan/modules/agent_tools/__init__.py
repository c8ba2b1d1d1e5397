"""The tool objects of agent frameworks as modules. A framework is imported only when one of its tools is met."""

from __future__ import annotations

from importlib import import_module
from typing import Any

#: The base class of each framework's tools, and the file here that knows it.
_FRAMEWORKS = {
    "pydantic_ai.tools.Tool": "pydantic_ai",
    "agents.tool.FunctionTool": "openai_agents",
    "langchain_core.tools.base.BaseTool": "langchain",
    "smolagents.tools.Tool": "smolagents",
}


def framework_of(candidate: Any) -> str | None:
    """The file that knows this tool, or None if it is no framework's tool."""
    bases = (f"{base.__module__}.{base.__name__}" for base in type(candidate).__mro__)
    return next((_FRAMEWORKS[base] for base in bases if base in _FRAMEWORKS), None)


def as_agent_tool(framework: str, tool: Any) -> object:
    return import_module(f"{__name__}.{framework}").agent_tool(tool)
