"""examples/email-assistant, on its sample mailbox and on dovecot."""

import grp
import imaplib
import os
import pwd
import shlex
import shutil
import ssl
import subprocess
import sys
import tempfile
from email import message_from_bytes, policy
from pathlib import Path

import httpx
import pytest

from qplan import PermissionDenied, PlanFailed, PlanInvalid, load_bundle
from qplan.host.errors import MountError
from qplan.planner.replies import fenced

EXAMPLE = Path(__file__).parents[2] / "examples" / "email-assistant"
USER, PASSWORD = "office@example.com", "open-sésame"
LEFT = ["Your order has shipped", "Meeting in Zürich", "Invoice R-101 is due"]
DOVECOT = """
base_dir = {folder}/run
state_dir = {folder}/state
log_path = {folder}/log
protocols = imap
listen = 127.0.0.1
ssl_cert = <{folder}/cert.pem
ssl_key = <{folder}/key.pem
auth_failure_delay = 0
default_internal_user = {user}
default_internal_group = {group}
default_login_user = {user}
first_valid_uid = 1
mail_location = maildir:{folder}/mail
passdb {{
  driver = passwd-file
  args = {folder}/users
}}
userdb {{
  driver = static
  args = uid={user} gid={group} home={folder}/mail
}}
service anvil {{
  chroot =
  unix_listener anvil-auth-penalty {{
    mode = 0
  }}
}}
service imap-login {{
  chroot =
  inet_listener imap {{
    port = 0
  }}
  inet_listener imaps {{
    port = {port}
  }}
}}
"""


@pytest.fixture(autouse=True)
def example(own_folder, tmp_path):
    shutil.copytree(EXAMPLE, tmp_path, dirs_exist_ok=True, ignore=shutil.ignore_patterns(".qplan", "__pycache__"))


async def session_of(bundle, **options):
    return await (await (await load_bundle(bundle)).prepare()).create_session(**options)


def test_the_readmes_commands(cli):
    commands = fenced(Path("README.md").read_text(encoding="utf-8"))[0][1].splitlines()
    listed, first, second = (cli(*shlex.split(line)[1:]) for line in [*commands, commands[-1]])
    assert "email reply id=int body=text" in listed.stdout
    assert (first.stdout, first.stderr) == (f"Archived 2. Left: {'; '.join(LEFT)}\n", "")
    assert second.stdout.startswith("Archived 0.")
    assert Path(".qplan/sample.db").stat().st_mode & 0o077 == 0


async def test_operations_are_checked_and_a_reply_needs_approval():
    async with await session_of(".", approver=lambda approval: False) as session:
        assert [each["subject"] for each in (await session.run("email fetch limit=1 -> m")).get("m")] == LEFT[:1]
        for slip in ("email fetch id=1", "email reply id=1", "email fetch limit=0", "email delete id=1"):
            with pytest.raises(PlanInvalid):
                await session.run(slip)
        with pytest.raises(PermissionDenied, match="not approved"):
            await session.run('email reply id=1 body="No"')
        assert (await session.run("email get id=1 -> m")).get("m.drafts") == []


def test_the_app_and_its_plan_share_the_mailbox(serve, port):
    serve(sys.executable, "-m", "uvicorn", "app:app", "--port", port)
    with httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=60) as web:
        assert len(web.get("/emails").json()) == 5
        assert web.post("/triage").json() == {"archived": ["Spring offers", "This week in paper"], "left": LEFT}
        assert [each["subject"] for each in web.get("/emails").json()] == LEFT
        assert web.post("/emails/1/reply", json={"body": "Friday."}).json()["to"] == "accounts@alder.example.com"
        assert web.get("/emails/1").json()["drafts"] == ["Friday."]
        assert [web.get(path).status_code for path in ("/emails/9", f"/emails/{2**70}")] == [404, 404]


@pytest.fixture
def mail_folder():
    """Not under pytest's folder: dovecot does not serve mail as root, and its sockets need short paths."""
    with tempfile.TemporaryDirectory(prefix="imap") as folder:
        yield Path(folder)


@pytest.fixture
def imap(mail_folder, program, serve, port, monkeypatch):
    """A client of a dovecot whose inbox holds the sample messages."""
    dovecot, folder = program("dovecot"), mail_folder
    owner = pwd.getpwnam("nobody") if os.getuid() == 0 else pwd.getpwuid(os.getuid())
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out cert.pem"
    name = "-subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([program("openssl"), *request.split(), *name.split()], cwd=folder, check=True, capture_output=True)
    (folder / "users").write_text(f"{USER}:{{PLAIN}}{PASSWORD}\n", encoding="utf-8")
    group = grp.getgrgid(owner.pw_gid).gr_name
    (folder / "conf").write_text(DOVECOT.format(folder=folder, user=owner.pw_name, group=group, port=port))
    for path in (folder, folder / "users"):
        os.chown(path, owner.pw_uid, owner.pw_gid)
    serve(dovecot, "-F", "-c", folder / "conf")
    settings = {"IMAP_HOST": "127.0.0.1", "IMAP_PORT": port, "EMAIL_ADDRESS": USER, "IMAP_PASSWORD": PASSWORD}
    for variable, value in (settings | {"SSL_CERT_FILE": folder / "cert.pem"}).items():
        monkeypatch.setenv(variable, str(value))
    with imaplib.IMAP4_SSL("127.0.0.1", port, ssl_context=ssl.create_default_context(), timeout=60) as client:
        client.authenticate("PLAIN", lambda _: f"\0{USER}\0{PASSWORD}".encode())
        for file in sorted(Path("sample").glob("*.eml")):
            assert client.append("INBOX", None, None, file.read_bytes())[0] == "OK"
        yield client


def messages(imap, folder, which="ALL"):
    imap.select(folder, readonly=True)
    numbers = imap.search(None, which)[1][0].split()
    return [message_from_bytes(imap.fetch(n, "(BODY.PEEK[])")[1][0][1], policy=policy.default) for n in numbers]


async def test_on_a_real_imap_server(imap):
    async with await session_of("imap.yaml", approver=lambda approval: True) as session:
        assert (await session.run(Path("triage.qp").read_text())).result["left"] == LEFT
        assert [each["Subject"] for each in messages(imap, "INBOX", "UNSEEN")] == LEFT[::-1]
        assert [each["Subject"] for each in messages(imap, "Archive")] == ["Spring offers", "This week in paper"]
        ctx = await session.run(r'email get id=3 -> m; email reply id=m.id body="Grüezi\nBcc: other@example.com"')
        assert "café" in ctx.get("m.body")
        [draft] = messages(imap, "Drafts", "DRAFT")
        assert (draft["Subject"], draft["In-Reply-To"]) == ("Re: Meeting in Zürich", "<3-meeting@example.com>")
        assert (draft["Bcc"], draft.get_content().splitlines()) == (None, ["Grüezi", "Bcc: other@example.com"])

        imap.select("Archive")
        imap.uid("MOVE", "1", "INBOX")
        odd = b"From: a@\r\nSubject: =?utf-8?q?two=0Alines?= \xff\r\nDate: soon\r\nMessage-ID: <>\r\n\r\n"
        imap.append("INBOX", None, None, odd)
        ctx = await session.run("email fetch limit=2 -> new")
        assert [each["subject"] for each in ctx.get("new")] == ["two lines �", "Spring offers"]
        await session.run('email reply id=id body="?"', params={"id": ctx.get("new.0.id")})


async def test_a_wrong_password_an_unknown_certificate_and_no_tls(imap, monkeypatch, write):
    async def fetch(bundle="imap.yaml"):
        async with await session_of(bundle) as session:
            await session.run("email fetch")

    monkeypatch.setenv("IMAP_PASSWORD", "wrong")
    with pytest.raises(PlanFailed, match="Authentication failed"):
        await fetch()
    monkeypatch.delenv("SSL_CERT_FILE")
    with pytest.raises(PlanFailed, match="certificate verify failed"):
        await fetch()
    plain = "includes: [imap.yaml]\ntools: [{module: tool-email, config: {imap: {host: mail.invalid, tls: false}}}]"
    with pytest.raises(MountError, match="in the clear"):
        await session_of(write("plain.yaml", plain))
