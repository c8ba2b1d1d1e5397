"""The two providers that ship: OpenAI-compatible chat, and Anthropic's Messages API.

They stand on httpx and not on the makers' SDKs, whose import alone takes longer than a whole `qplan run`.
"""

from .anthropic import AnthropicChat
from .openai import OpenAIChat

__all__ = ["AnthropicChat", "OpenAIChat"]
