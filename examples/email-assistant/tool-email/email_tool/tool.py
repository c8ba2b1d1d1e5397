"""The manager as one tool with four operations."""

import asyncio
import threading

from qplan import ToolResult

from .mailboxes import MailError
from .manager import EmailManager

_ID = {"type": "integer", "description": "From fetch."}
_ARGUMENTS = {
    "fetch": {"limit": {"type": "integer", "minimum": 1, "default": 10}},
    "get": {"id": _ID},
    "reply": {"id": _ID, "body": {"type": "string"}},
    "archive": {"id": _ID},
}


class EmailTool:
    name = "email"
    description = (
        "The user's mail. fetch gives the inbox, newest first, as [{id, sender, subject, date, newsletter}]. "
        "get gives one of those with body, archived and drafts. reply saves a draft and gives {to, subject}; "
        "nothing is sent. archive takes a message out of the inbox."
    )
    input_schema = {
        "type": "object",
        "oneOf": [
            {
                "properties": {"operation": {"const": operation}, **arguments},
                "required": ["operation", *(name for name in arguments if "default" not in arguments[name])],
            }
            for operation, arguments in _ARGUMENTS.items()
        ],
    }
    read_only = {"fetch", "get"}
    idempotent = {"archive"}

    def __init__(self, manager: EmailManager) -> None:
        self.manager = manager
        self._turn = threading.Lock()

    async def execute(self, input: dict) -> ToolResult:
        try:
            return ToolResult(output=await asyncio.to_thread(self._run, **input))
        except MailError as error:
            return ToolResult(success=False, error={"message": str(error), "code": error.code})

    def _run(self, operation: str, **arguments):
        if operation not in _ARGUMENTS:
            raise MailError(f"the operations are {', '.join(_ARGUMENTS)}", "operation")
        with self._turn:
            return getattr(self.manager, operation)(**arguments)
