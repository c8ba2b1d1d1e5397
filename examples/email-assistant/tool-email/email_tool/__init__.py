"""The module `tool-email`."""

from pathlib import Path

from .mailboxes import FolderMailbox, ImapMailbox
from .manager import EmailManager
from .tool import EmailTool


async def mount(coordinator, config):
    """The config has `database`, `address`, and either `imap` or a `folder` of .eml files."""
    mailbox = ImapMailbox(**config["imap"]) if "imap" in config else FolderMailbox(Path(config["folder"]))
    manager = EmailManager(Path(config["database"]), mailbox, config["address"])
    coordinator.register_cleanup(manager.close)
    await coordinator.mount("tools", EmailTool(manager))
