"""What can go wrong before a session is ready."""

from ..errors import QPlanError


class BundleError(QPlanError):
    """A bundle or an MCP config cannot be used. The message names the file, the line and the key."""


class MountError(QPlanError):
    """A module or an MCP server could not be found, imported, started or mounted."""
