import pytest

PAGE = """<!DOCTYPE html><HTML><head><style>p {}</style><script>var s = "<p>no</p>"</script></head>
<body><pre> a
  b</pre><P class=x>Tea &amp;
   <b>cake</b><p>Two<br>lines</p><!-- <p>old</p> -->
<div><div>in</div>out</div>
<table><tr><td>1<td>2<tr><td>3</table>
<a href=" ../b?x=1&amp;y=2 " download>B</a><a name="top">top</a></body></HTML>"""


@pytest.mark.parametrize("page", [PAGE, "\ufeff" + PAGE.replace("\n", "\r\n")])
@pytest.mark.parametrize(
    ("action", "expected"),
    [
        ('tags tag="P"', ["Tea &amp;\n   <b>cake</b>", "Two<br>lines"]),
        ('tag tag="div"', "<div>in</div>out"),
        ('tag tag="h1"', ""),
        ("text", "a\n  b\nTea & cake\nTwo\nlines\nin\nout\n1\t2\n3\nBtop"),
        ('select selector="p.x, body > p"', ["Tea & cake", "Two\nlines"]),
        ('select selector="script"', ['var s = "<p>no</p>"']),
        ('select selector="a" attr="download"', ["", None]),
        ('links base="https://example.com/a/page"', [{"text": "B", "url": "https://example.com/b?x=1&y=2"}]),
    ],
)
def test_results(value, page, action, expected):
    assert value(f"html {action} html=page", page=page) == expected


def test_body(value):
    assert value('html body html="<body> <p>a</p> </body>"') == "<p>a</p>"
    assert value('html body html="<p>a</p>"') == ""


def test_a_row_parses_again(value):
    row = value('html tag html=page tag="tr"', page=PAGE)
    assert value('html tags html=row tag="td"', row=row) == ["1", "2"]


def test_deep_nesting_is_read_or_refused(value, refusal):
    assert value("html text html=page", page="<div>" * 3000 + "x") == "x"
    assert "depth limit" in refusal("html text html=page", page="<div>" * 500_000)
    assert len(value('html select html=page selector="li"', page="<li><b>x</b>" * 10_000)) == 10_000


def test_errors(refusal):
    assert "not a CSS selector" in refusal('html select html="" selector="p[["')
    assert "html select" in refusal('html tag html="" tag="p.x"')
