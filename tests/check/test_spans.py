"""A diagnostic covers the whole mistake, and the carets stand under it."""

import pytest

from qplan import validate
from qplan.syntax.carets import underlined


@pytest.mark.parametrize(
    ("plan", "mistake"),
    [
        ("print totl + 1", "totl"),
        ('csv read paht="a.csv" -> rows', "paht"),
        ('csv raed path="a.csv" -> rows', "raed"),
        ('cvs read path="a.csv" -> rows', "cvs"),
        ("print lenn([1])", "lenn"),
        ("print len([1], [2])", "len([1], [2])"),
        ("print sum({a: 1 + 2})", "{a: 1 + 2}"),
        ("set o = {paid: 1}; print o.payd + 1", "payd"),
        ('print "a ${totl} b"', "totl"),
        ("math add a=[1, 2] b=1 -> x", "[1, 2]"),
        ("set a = 2 ** 3", "**"),
        ("print 12px", "12px"),
        ("if true { break }", "break"),
        ('jump to="nowhere"', '"nowhere"'),
    ],
)
def test_a_diagnostic_covers_the_mistake(plan, mistake):
    [found] = validate(plan).diagnostics
    assert (found.end_line, plan[found.column - 1 : found.end_column - 1]) == (1, mistake)


@pytest.mark.parametrize(
    ("plan", "carets"),
    [
        ('print "日本", totl', " " * 14 + "^^^^"),
        ('print "e\u0301",\ttotl', " " * 11 + "^^^^"),
        ("print sum({a: 1,\n  b: 2})", " " * 10 + "^" * 6),
    ],
    ids=["wide letters", "an accent and a tab", "two lines"],
)
def test_carets_line_up_in_a_terminal(plan, carets):
    [found] = validate(plan).diagnostics
    assert underlined(plan.split("\n")[0], found, 80)[1] == carets


def test_a_long_line_is_cut_around_the_mistake():
    plan = "print " + "1, " * 100 + "totl" + ", 1" * 100
    shown, carets = underlined(plan, validate(plan).diagnostics[0], 60)
    assert (len(shown), shown[carets.index("^") : len(carets)]) == (60, "totl")
