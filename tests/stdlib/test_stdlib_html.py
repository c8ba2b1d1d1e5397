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


@pytest.mark.parametrize(
    ("markup", "text"),
    [
        ("<table><tr><td><td>a<td><tr><td><td><td><tr><td>b<td>&nbsp;<td></table>", "\ta\t\n\t\t\nb\t\t"),
        ("x<table><tr><td> <p>a</p> <td><div></div><td><p>b</p></table>y", "x\na\t\tb\ny"),
        ("<table><tr><td>a<td hidden>x<td>b<tr style='display:none'><td>x</table>", "a\tb"),
        ('a<b HIDDEN>x<i>x</i></b><b style="color:red; DISPLAY : None !important">x</b>', "a"),
        ('<b style="border:none">a</b><b style="display:none;display:inline">b</b><b aria-hidden=true>c</b>', "abc"),
        ("<pre>a<b hidden>x</b></pre>", "a"),
        ("35<sup>1</sup> 10<sup><i>-3</i></sup> 101<sub>2</sub> 2020.<sup>4</sup>", "35^1 10^-3 101_2 2020.^4"),
        ("<sup>1</sup>35 7<sup></sup>", "1 35 7"),
        ("1<sup>st</sup> m<sup>2</sup> H<sub>2</sub>O 35<sup>[1]</sup>", "1st m2 H2O 35[1]"),
    ],
)
def test_text_keeps_cells_and_numbers_apart_and_leaves_out_what_is_hidden(value, markup, text):
    page = f'<body style="display:none"><main>{markup}</main>'
    assert value("html text html=page", page=page) == text
    assert value('html select html=page selector="main"', page=page) == [text]


def test_select_leaves_out_hidden_elements(value):
    page = "<p id=a>A<p id=b hidden>B</p><div hidden data-n=7><p id=c>C</div><p id=d>D"
    assert value('html select html=page selector="p"', page=page) == ["A", "D"]
    assert value('html select html=page selector="p" attr="id"', page=page) == ["a", "d"]
    assert value('html select html=page selector="p" hidden=true', page=page) == ["A", "B", "C", "D"]
    assert value('html select html=page selector="div" attr="data-n"', page=page) == ["7"]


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
