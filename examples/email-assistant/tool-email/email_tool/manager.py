"""The mail logic and its state. It knows nothing of plans."""

import sqlite3
from email import message_from_bytes, policy
from email.headerregistry import HeaderRegistry, UnstructuredHeader
from email.message import EmailMessage
from email.utils import formatdate, getaddresses, make_msgid
from pathlib import Path

from .mailboxes import MailError

_TABLES = """
CREATE TABLE IF NOT EXISTS messages (id INTEGER PRIMARY KEY, key TEXT UNIQUE, raw BLOB, archived DEFAULT 0);
CREATE TABLE IF NOT EXISTS drafts (id INTEGER PRIMARY KEY, message INTEGER REFERENCES messages, body TEXT);
"""
# Python's parsers for these headers raise on some malformed mail, and one such message would fail every fetch.
_HEADERS = HeaderRegistry()
for _name in ("from", "to", "message-id", "in-reply-to", "references"):
    _HEADERS.map_to_type(_name, UnstructuredHeader)
_POLICY = policy.default.clone(header_factory=_HEADERS, max_line_length=998)


class EmailManager:
    """Keeps what it has downloaded in SQLite. Its methods block, and are for one thread at a time."""

    def __init__(self, database: Path, mailbox, address: str) -> None:
        database.parent.mkdir(parents=True, exist_ok=True)
        database.touch(mode=0o600)
        self.mailbox = mailbox
        self.address = address
        self._db = sqlite3.connect(database, isolation_level=None, check_same_thread=False)
        self._db.executescript(_TABLES)

    def fetch(self, limit: int = 10) -> list[dict]:
        archived = dict(self._db.execute("SELECT key, archived FROM messages"))
        keys = [key for key in self.mailbox.inbox() if not archived.get(key)][-limit:]
        if new := [key for key in keys if key not in archived]:
            downloaded = self.mailbox.download(new).items()
            self._db.executemany("INSERT OR IGNORE INTO messages (key, raw) VALUES (?, ?)", downloaded)
        query = "SELECT id, raw FROM messages WHERE key = ?"
        return [_summary(id, _parsed(raw)) for key in reversed(keys) for id, raw in self._db.execute(query, [key])]

    def get(self, id: int) -> dict:
        _, message, archived = self._find(id)
        drafts = [body for (body,) in self._db.execute("SELECT body FROM drafts WHERE message = ?", [id])]
        return _summary(id, message) | {"body": _body(message), "archived": archived, "drafts": drafts}

    def reply(self, id: int, body: str) -> dict:
        """Saves a draft, for a person to send."""
        _, original, _ = self._find(id)
        draft = EmailMessage(_POLICY)
        subject = _header(original, "Subject")
        draft["From"] = self.address
        draft["To"] = _reply_address(original)
        draft["Subject"] = subject if subject.lower().startswith("re:") else f"Re: {subject}"
        draft["Date"] = formatdate()
        draft["Message-ID"] = make_msgid(domain=self.address.rpartition("@")[2])
        if parent := _header(original, "Message-ID"):
            draft["In-Reply-To"] = parent
            draft["References"] = f"{_header(original, 'References')} {parent}".strip()
        draft.set_content(body)
        self.mailbox.add_draft(draft.as_bytes())
        self._db.execute("INSERT INTO drafts (message, body) VALUES (?, ?)", [id, body])
        return {"to": str(draft["To"]), "subject": str(draft["Subject"])}

    def archive(self, id: int) -> None:
        key, _, archived = self._find(id)
        if not archived:
            self.mailbox.archive(key)
            self._db.execute("UPDATE messages SET archived = 1 WHERE id = ?", [id])

    def close(self) -> None:
        self._db.close()

    def _find(self, id: int) -> tuple[str, EmailMessage, bool]:
        # As text, because SQLite refuses an integer of more than 64 bits.
        for key, raw, archived in self._db.execute("SELECT key, raw, archived FROM messages WHERE id = ?", [str(id)]):
            return key, _parsed(raw), bool(archived)
        raise MailError(f"there is no message {id}: take an id from fetch", "not-found")


def _parsed(raw: bytes) -> EmailMessage:
    return message_from_bytes(raw, policy=_POLICY)


def _header(message: EmailMessage, name: str) -> str:
    """On one line, whatever the sender encoded in it."""
    return " ".join(str(message.get(name, "")).split())


def _reply_address(message: EmailMessage) -> str:
    """From the headers as they were sent: a decoded name could pass for an address."""
    raw = {name.lower(): value for name, value in message.raw_items()}
    found = getaddresses([raw.get("reply-to") or raw.get("from", "")])
    return ", ".join(address for _, address in found if "@" in address and address.isprintable())


def _summary(id: int, message: EmailMessage) -> dict:
    sent = message["Date"] and message["Date"].datetime
    return {
        "id": id,
        "sender": _header(message, "From"),
        "subject": _header(message, "Subject"),
        "date": sent.isoformat() if sent else None,
        "newsletter": "List-Unsubscribe" in message,
    }


def _body(message: EmailMessage) -> str:
    part = message.get_body(("plain", "html"))
    try:
        return part.get_content().replace("\r\n", "\n") if part else ""
    except LookupError:
        raise MailError(f"the message has the unknown charset {part.get_content_charset()}", "charset") from None
