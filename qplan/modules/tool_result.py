"""What a module in the tool form gives back."""

from __future__ import annotations

import json
from dataclasses import dataclass
from typing import Any

from ..errors import ModuleError, PlanFailed


@dataclass
class ToolResult:
    """A tool's answer. A plan gets `output`, or an error with the `message` and `code` in `error`.

    >>> ToolResult(success=False, error={"message": "no such order", "code": 404}).get_serialized_output()
    'Error: no such order'
    """

    success: bool = True
    output: Any = None
    error: dict[str, Any] | None = None

    @classmethod
    def of_error(cls, error: ModuleError | PlanFailed) -> ToolResult:
        """A failure that says all that the error does."""
        message = error.message if isinstance(error, PlanFailed) else str(error)
        details = {
            "code": error.code,
            "retry": error.retry,
            "in_doubt": error.in_doubt,
            "retry_after": error.retry_after,
        }
        return cls(False, error={"message": message, **details})

    def get_serialized_output(self) -> str:
        """The result as text for a model."""
        if self.output is not None:
            return self.output if isinstance(self.output, str) else json.dumps(self.output, default=str)
        return "Success" if self.success else f"Error: {(self.error or {}).get('message', 'the tool failed')}"

    def model_dump(self, **_: Any) -> dict[str, Any]:
        """The fields by name, which is how Amplifier's loops read a result."""
        return dict(vars(self))
