"""Where mail comes from. A mailbox knows each message by a key that never passes to another message."""

import imaplib
import ssl
from contextlib import contextmanager, suppress
from pathlib import Path


class MailError(Exception):
    def __init__(self, message: str, code: str) -> None:
        super().__init__(message)
        self.code = code


class FolderMailbox:
    """The .eml files of a folder, which it never changes: only the database knows of drafts and what is archived."""

    def __init__(self, folder: Path) -> None:
        if not folder.is_dir():
            raise MailError(f"{folder} is not a folder", "config")
        self.folder = folder

    def inbox(self) -> list[str]:
        return sorted(map(str, self.folder.glob("*.eml")))

    def download(self, keys: list[str]) -> dict[str, bytes]:
        return {key: Path(key).read_bytes() for key in keys}

    def archive(self, key: str) -> None:
        pass

    def add_draft(self, message: bytes) -> None:
        pass


class ImapMailbox:
    """An IMAP account. Each call has a connection of its own, so none goes stale. No message is marked as read."""

    def __init__(self, host, user, password, port=993, tls=True, archive="Archive", drafts="Drafts", timeout=30):
        if not tls and host not in ("localhost", "127.0.0.1", "::1"):
            raise MailError("without TLS the password would cross the network in the clear", "config")
        self.host = host
        self.port = int(port)
        self.tls = tls
        self.timeout = float(timeout)
        self.user = user
        self.password = password
        self.archive_folder = _quoted(archive)
        self.drafts_folder = _quoted(drafts)

    def inbox(self) -> list[str]:
        """Oldest first."""
        with self._connected() as (imap, prefix):
            uids = (_ok(imap.uid("SEARCH", "UNDELETED"))[0] or b"").split()
        return [f"{prefix}{uid}" for uid in sorted(map(int, uids))]

    def download(self, keys: list[str]) -> dict[str, bytes]:
        """Those that are still there."""
        with self._connected() as (imap, prefix):
            replies = {key: _ok(imap.uid("FETCH", _uid(key, prefix), "(BODY.PEEK[])")) for key in keys}
        return {key: part[1] for key, reply in replies.items() for part in reply if isinstance(part, tuple)}

    def archive(self, key: str) -> None:
        with self._connected() as (imap, prefix):
            imap.create(self.archive_folder)  # refused if it is there already
            _ok(imap.uid("MOVE", _uid(key, prefix), self.archive_folder))

    def add_draft(self, message: bytes) -> None:
        with self._connected() as (imap, _):
            imap.create(self.drafts_folder)
            _ok(imap.append(self.drafts_folder, r"(\Draft)", None, message))

    @contextmanager
    def _connected(self):
        """A connection with the inbox open, and what the keys of its messages start with."""
        try:
            if self.tls:  # imaplib's own default checks no certificate
                context = ssl.create_default_context()
                imap = imaplib.IMAP4_SSL(self.host, self.port, ssl_context=context, timeout=self.timeout)
            else:
                imap = imaplib.IMAP4(self.host, self.port, self.timeout)
            try:
                # LOGIN would take only ASCII.
                imap.authenticate("PLAIN", lambda _: f"\0{self.user}\0{self.password}".encode())
                _ok(imap.select("INBOX"))
                yield imap, f"{self.user}@{self.host}/{int(imap.response('UIDVALIDITY')[1][0])}/"
                imap.logout()
            finally:
                with suppress(OSError):
                    imap.shutdown()
        except (OSError, imaplib.IMAP4.error) as error:
            raise MailError(f"IMAP at {self.host}:{self.port} failed: {error}", "imap") from None


def _ok(reply):
    status, data = reply
    if status != "OK":
        raise imaplib.IMAP4.error(data[-1].decode(errors="replace"))
    return data


def _uid(key: str, prefix: str) -> str:
    if not key.startswith(prefix):
        raise MailError("the server has renumbered its messages: fetch them again", "stale")
    return key.removeprefix(prefix)


def _quoted(folder: str) -> str:
    if not (folder.isascii() and folder.isprintable()):
        raise MailError(f"write the folder {folder!r} as the server lists it, in ASCII", "config")
    return '"' + folder.replace("\\", "\\\\").replace('"', '\\"') + '"'
