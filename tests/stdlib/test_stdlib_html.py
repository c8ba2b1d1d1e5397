import pytest

from qplan import Limits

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


@pytest.mark.parametrize(
    ("markup", "more", "rows"),
    [
        ("<tr><th>a<th>b<tr><td><td>x<tr><td>y", "", [{"a": "", "b": "x"}, {"a": "y", "b": ""}]),
        ("<tr><td>a<td>b<tr><td>1<td>TRUE<tr><td>n/a<td>false", "", [{"a": 1, "b": True}, {"a": None, "b": False}]),
        ("<tr><th>a<th>b<tr><td>007<td>$1,200.50", "", [{"a": "007", "b": 1200.5}]),
        ("<tr><th>a<tr><td>1,200", "", [{"a": "1,200"}]),
        ("<tr><th>a<tr><td>1,200", 'decimal="."', [{"a": 1200}]),
        ("<tr><th>a<tr><td>1", "raw=true", [{"a": "1"}]),
        ("<tr><th>a<th>b", "", []),
        (
            "<tr><th>a<th>b<th>c<tr><td>p<td rowspan=2 colspan=2>q<tr><td>r<tr><td colspan=2>s<td>t",
            "",
            [{"a": "p", "b": "q", "c": "q"}, {"a": "r", "b": "q", "c": "q"}, {"a": "s", "b": "s", "c": "t"}],
        ),
        (
            "<thead><tr><td rowspan=9>a<td>b<tfoot><tr><td>f<td>g<tbody><tr><td rowspan=0>p<td>q<tr><td>r",
            "",
            [{"a": "p", "b": "q"}, {"a": "p", "b": "r"}, {"a": "f", "b": "g"}],
        ),
        (
            "<tr><th colspan=3>Title<tr><th rowspan=2>item<th colspan=2>price<tr><th>net<th>gross<tr><th>Tea<td>1<td>2",
            "",
            [{"item": "Tea", "price net": 1, "price gross": 2}],
        ),
        (
            "<tr><td><th>a<th>a<tr><th>x<td>y<td>z<td>w<tr><td><th>a<th>a<tr><td><td>",
            "",
            [{"column1": "x", "a": "y", "a_2": "z", "column4": "w"}],
        ),
        ("<tr><th>a<th>b<tr><th>x<th>y", "", [{"a": "x", "b": "y"}]),
        ("<tr><th>a<tr hidden><td>x<tr><td><i hidden>9</i>35<sup>1</sup>", "", [{"a": "35^1"}]),
        ("<tr><th>a<th>b<tr><td><table><tr><td>x<td>y</table><td>z", "", [{"a": "x\ty", "b": "z"}]),
        ("<tr><th>a<td>x", "header=false", [{"column1": "a", "column2": "x"}]),
        ("<tr><td>x<td>y<tr><td>a<td>b<tr><td>p<td>q", "header=2", [{"a": "p", "b": "q"}]),
    ],
)
def test_a_table(value, markup, more, rows):
    assert value(f"html table html=page {more}", page=f"<table>{markup}</table>") == rows


def test_which_table(value, refusal):
    one, two, three = (f"<table id=t{n}><tr><th>n<tr><td>{n}</table>" for n in (1, 2, 3))
    page = f"{one}<main>{two}</main><div hidden>{three}</div>"
    for choice, n in [('selector="#t1"', 1), ('selector="main"', 2), ("index=1", 2), ('selector="#t3"', 3)]:
        assert value(f"html table html=page {choice}", page=page) == [{"n": n}]
    assert "has 2 tables" in refusal("html table html=page", page=page)
    assert "index=0 to 1" in refusal("html table html=page index=2", page=page)
    assert "finds no table" in refusal('html table html=page selector="p"', page=page)


@pytest.mark.parametrize(
    ("markup", "after", "words"),
    [
        ("<tr><td>Tea<td>1<tr><td>Jam<td>2", "", "header=false"),
        ("<tr><th>item<th>price<tr><td>Tea<td>1", "-> rows; print rows[0].cost", "price"),
        ("<tr>" + "<td colspan=1000 rowspan=0>x" * 1000 + "<tr>" * 10_000, "", "limit"),
    ],
    ids=["no header", "no column", "spans"],
)
def test_a_table_is_not_guessed(refusal, markup, after, words):
    plan = f"html table html=page {after}; echo x=1" if after else "html table html=page"
    assert words in refusal(plan, {"limits": Limits(value_size=100_000)}, page=f"<table>{markup}</table>")
