"""The checks themselves. No test here looks up a name or makes a connection."""

import shlex

import pytest

from qplan import ModuleError, PermissionDenied, Permissions, RunStore, validate


@pytest.fixture
def root(tmp_path):
    root = tmp_path.resolve() / "work"
    (root / "env/bin").mkdir(parents=True)
    (root / "env/pyvenv.cfg").touch()
    (root / "tool").touch(0o755)
    (root / "plan.qp").touch()
    (root / "out").symlink_to(root.parent)
    (root / "notes.txt").symlink_to(".env")
    return root


def named_grant(flag, check, target):
    """The grant that the denial offers."""
    with pytest.raises(PermissionDenied) as caught:
        check(target)
    (grant,) = shlex.split(str(caught.value).partition(f"pass --allow-{flag} ")[2])
    return grant


@pytest.mark.parametrize("path", ["a.txt", "a/../b/c.csv", "out/work/a.txt", "."])
def test_the_working_folder_is_open(root, path):
    permissions = Permissions(root)
    assert permissions.check_read(path) == permissions.check_write(path) == (root / path).resolve()


@pytest.mark.parametrize("path", ["../a b.txt", "../work2/a", "out/a.txt", ".env", "a/.git/config", "notes.txt", "~/a"])
def test_what_needs_a_grant(root, path):
    Permissions(root, read=[named_grant("read", Permissions(root).check_read, path)]).check_read(path)
    Permissions(root, write=[named_grant("write", Permissions(root).check_write, path)]).check_write(path)


@pytest.mark.parametrize(
    "path", ["a.py", "b/A.PY.", "a.pth", "run.sh", "Makefile", "tool", "env/bin/activate", "node_modules/a", "plan.qp"]
)
def test_code_is_read_but_not_written(root, path):
    permissions = Permissions(root, write=["."], protected=[root / "plan.qp"])
    permissions.check_read(path)
    grant = named_grant("write", permissions.check_write, path)
    Permissions(root, write=[grant], protected=[root / "plan.qp"]).check_write(path)


def test_a_granted_folder_is_like_the_working_folder(root):
    permissions = Permissions(root, read=["../data", ".cache"])
    permissions.check_read("../data/a/b.txt")
    permissions.check_read(".cache/a")
    assert named_grant("read", permissions.check_read, "../data/.ssh/id") == str(root.parent / "data/.ssh/id")
    assert named_grant("write", permissions.check_write, ".cache/a") == ".cache/a"


def test_the_environment_is_not_a_file_in_a_folder():
    with pytest.raises(PermissionDenied):
        Permissions("/").check_read("/proc/self/environ")


def test_a_loop_of_links_hides_no_later_link(root):
    (root / "loop").symlink_to("loop")
    with pytest.raises((ModuleError, PermissionDenied)):
        Permissions(root).check_read("loop/../out/a.txt")


def test_one_grant_need_not_be_in_a_list(root):
    with pytest.raises(PermissionDenied):
        Permissions(root, read="/data").check_read("/other")


def test_anchoring_fixes_the_root(root, monkeypatch):
    monkeypatch.chdir(root)
    permissions = Permissions().anchored()
    monkeypatch.chdir(root.parent)
    assert permissions.check_read("a") == root / "a"


@pytest.mark.parametrize(
    ("grant", "allowed", "denied"),
    [
        ("Example.com", "http://EXAMPLE.com.:8080/a", "https://example.com@other.example/"),
        ("example.com", "https://example.com", "https://www.example.com"),
        ("example.com:443", "https://example.com", "https://example.com:8443"),
        ("https://example.com/", "https://example.com/a", "http://example.com:81"),
        ("*.example.com", "https://a.b.example.com", "https://notexample.com"),
        ("bücher.example", "https://xn--bcher-kva.example", "https://bucher.example"),
        ("[::1]:81", "http://[0::1]:81", "http://[::1]:82"),
    ],
)
def test_network_grants(grant, allowed, denied):
    permissions = Permissions(net=[grant])
    permissions.check_url(allowed)
    with pytest.raises(PermissionDenied, match="--allow-net"):
        permissions.check_url(denied)


@pytest.mark.parametrize(
    "host",
    [
        *("localhost", "a.localhost", "127.0.0.1", "127.1", "2130706433", "0x7f000001", "0177.0.0.1", "0.0.0.0"),
        *("10.1.2.3", "192.168.0.1", "169.254.1.1", "100.64.0.1", "224.0.0.1"),
        *("[::1]", "[::ffff:10.0.0.1]", "[fe80::1]", "[fd00::1]", "[64:ff9b::a00:1]", "[2002:a00:1::]"),
    ],
)
def test_a_star_covers_no_private_host(host):
    url = f"http://{host}:8080/"
    Permissions(net=[named_grant("net", Permissions(net=["*"]).check_url, url)]).check_url(url)


def test_resolved_addresses():
    Permissions(net=["*"]).check_address("example.com", 443, "192.0.43.8")
    Permissions(net=["wiki.example"]).check_address("wiki.example", 443, "10.0.0.5")
    with pytest.raises(PermissionDenied, match=r"10\.0\.0\.5"):
        Permissions(net=["*"]).check_address("wiki.example", 443, "10.0.0.5")


@pytest.mark.parametrize(
    "url", ["example.com", "file:///a", "http://", "http://a:b", "http://a\\@b/", "http://a/\r\nb", "http://a b/"]
)
def test_a_malformed_url_is_an_ordinary_error(url):
    with pytest.raises(ModuleError, match="not a URL"):
        Permissions(net=["*"]).check_url(url)


def test_malformed_paths_and_grants():
    with pytest.raises(ModuleError, match="not a path"):
        Permissions().check_read("a\0b")
    with pytest.raises(ValueError, match="host:port"):
        Permissions(net=["example.com/api"])


@pytest.mark.parametrize(
    ("plan", "flag"),
    [
        ('csv read path="../a.csv"', "--allow-read"),
        ('file write path="a.py" data=1', "--allow-write a.py"),
        ('http get url="https://api.example.com/a"', "--allow-net api.example.com"),
    ],
)
def test_a_literal_is_denied_before_the_run(root, plan, flag):
    result = validate(plan, permissions=Permissions(root))
    assert not result.ok
    assert flag in str(result.diagnostics[0])


def test_a_store_s_files_are_closed_while_this_process_has_it(root):
    (root / "runs.db").touch()
    (root / "link.txt").hardlink_to(root / "runs.db")
    (root / "data").mkdir()
    permissions = Permissions(root, read=["runs.db"], write=["runs.db"])
    store = RunStore(root / "runs.db")
    for check in (permissions.check_read, permissions.check_write):
        for path in ("runs.db", "link.txt", "out/work/runs.db-wal", "RUNS.DB-journal.", ".runs.db-locks/7"):
            with pytest.raises(PermissionDenied, match="belongs to a store of runs"):
                check(path)
        for path in ("data/runs.db", "runs.db.txt", "all"):
            assert check(path) == root / path
    del store
    assert permissions.check_read("runs.db") == root / "runs.db"
