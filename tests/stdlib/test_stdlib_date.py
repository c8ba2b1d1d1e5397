import re
import time

import pytest


@pytest.mark.parametrize(
    "text",
    [
        "2026-03-14",
        " 2026/3/14 ",
        "14/03/2026",
        "3/14/2026",
        "14.03.2026",
        "14 MAR 2026",
        "March 14th, 2026",
        "20260314",
    ],
)
def test_spellings_of_one_day(value, text):
    assert value("date parse text=text", text=text) == "2026-03-14"


@pytest.mark.parametrize(
    ("action", "expected"),
    [
        ('parse text="03/04/2026" format="%d/%m/%Y"', "2026-04-03"),
        ('parse text="3/3/2026 5:07 pm"', "2026-03-03T17:07:00"),
        ('parse text="2026-03-14 00:00"', "2026-03-14T00:00:00"),
        ('parse text="Sat, 14 Mar 2026 09:00:00 GMT"', "2026-03-14T09:00:00Z"),
        ('parse text="Sat Mar 14 2026 09:00:00 GMT+0100 (CET)"', "2026-03-14T09:00:00+01:00"),
        ('parse text="2026-07-01 09:00" zone="Europe/Paris"', "2026-07-01T09:00:00+02:00"),
        ('parse text="2026-07-01T09:00:00Z" zone="+05:30"', "2026-07-01T14:30:00+05:30"),
        ('parse text="2026-03-04 10 EST" format="%F %H %Z" zone="Asia/Tokyo"', "2026-03-05T00:00:00+09:00"),
        ('parse text=86400500 format="epochMs"', "1970-01-02T00:00:00.500Z"),
        ('add date="2028-01-31" months=1', "2028-02-29"),
        ('add date="2026-03-01" days=-1', "2026-02-28"),
        ('add date="2026-03-01" hours=6', "2026-03-01T06:00:00"),
        ('add date="2026-03-01T23:00:00.000Z" minutes=90', "2026-03-02T00:30:00.000Z"),
        ('add date="2026-03-28T09:00:00+01:00" days=1', "2026-03-29T09:00:00+01:00"),
        ('add date="2026-03-28T08:00:00Z" days=1 zone="Europe/Paris"', "2026-03-29T09:00:00+02:00"),
        ('add date="2026-03-28 09:00" hours=24 zone="Europe/Paris"', "2026-03-29T10:00:00+02:00"),
        ('add date="2026-03-28 02:30" days=1 zone="Europe/Paris"', "2026-03-29T03:30:00+02:00"),
        ('add date="2026-10-25T02:30:00+01:00" minutes=5 zone="Europe/Paris"', "2026-10-25T02:35:00+01:00"),
        ('add date="2026-01-15T09:00:00-05:00" months=6 zone="America/New_York"', "2026-07-15T09:00:00-04:00"),
        ('add date="2026-09-05" days=1 zone="America/Santiago"', "2026-09-06"),
        ('add date="2026-03-29" hours=6 zone="Europe/Paris"', "2026-03-29T07:00:00+02:00"),
        ('parse text="2026-10-25 02:30" zone="Europe/Paris"', "2026-10-25T02:30:00+02:00"),
        ('parse text="14 March 2026 at 9.30am"', "2026-03-14T09:30:00"),
        ('parse text="14 Mar 2026 02:00 -05:00"', "2026-03-14T02:00:00-05:00"),
        ('parse text="2026-03-14T09:00-10:00"', "2026-03-14T09:00:00-10:00"),
        ('parse text="Sat Mar 14 09:00:00 -1000 2026"', "2026-03-14T09:00:00-10:00"),
        ('parse text="03/01/26 01:30 PM" format="%D %I:%M %p"', "2026-03-01T13:30:00"),
        ('format date="2026-03-04T23:30:00" format="%a %d, %H:%M"', "Wed 04, 23:30"),
        ('diff from="2026-03-10" to="2026-03-01"', -9),
        ('diff from="2026-03-01" to="2026-03-02T12:00:00Z"', 1.5),
        ('diff from="2026-03-01T12:00:00+02:00" to="2026-03-01T12:00:00Z" unit=hours', 2),
        ('diff from="2024-01-15" to="2026-03-14" unit=months', 25),
        ('format date="2026-03-04" format="%A %-d %B, 100%%"', "Wednesday 4 March, 100%"),
        ('format date="2026-03-04T23:30:00Z" format="%F %H:%M" zone="Asia/Tokyo"', "2026-03-05 08:30"),
        ('format date="1970-01-02" format="%s"', "86400"),
    ],
)
def test_results(value, action, expected):
    assert value(f"date {action}") == expected


@pytest.mark.parametrize(
    ("action", "words"),
    [
        ('parse text="03/04/2026"', "2026-03-04 (4 March) or 2026-04-03 (3 April)"),
        ('parse text="14/03/26"', "2014-03-26"),
        ('parse text="March 2026"', "lacks"),
        ('parse text="2026-02-30"', "cannot read"),
        ('parse text="2026/14/03"', "month"),
        ('parse text="46085"', "epochSec"),
        ('parse text="14 Mar 2026 09:00 IST"', "zone="),
        ('parse text="2026-03-14" zone="Paris"', "Europe/Paris"),
        ('format date="2026-03-14" format="YYYY-MM-DD"', "%Y-%m-%d"),
        ('format date="2026-03-14" format="%999999999Y"', "strftime"),
        ('add date="2026-03-14" days=1e9', "9999"),
        ('diff from="2026-03-01T12:00:00" to="2026-03-01T12:00:00Z"', "zone="),
        ('parse text="2026-03-29 02:30" zone="Europe/Paris"', "does not exist"),
        ('parse text="0001-01-01T00:00:00Z" zone="-05:00"', "9999"),
        ('parse text="2026-03-14 01:30 PM" format="%F %H:%M %p"', "write %I"),
        ('parse text="2026-03-14 12:30" format="%F %I:%M"', "add %p"),
        ('parse text="2026-03-14" format="%Y-%M-%d"', "write %m"),
        ('parse text="14/03/2026 09:30" format="%d/%M/%Y %H:%M"', "write %m"),
        ('parse text="2026 14" format="%Y %d"', "no month"),
        ('parse text="2026-W11" format="%Y-W%W"', "no day of the week"),
        ('format date="2026-03-14" format="%M/%Y"', "write %m"),
        ('format date="2026-03-14" format="%F %H:%m"', "write %M"),
        ('format="YYYY/MM"', "format"),
    ],
)
def test_errors(refusal, action, words):
    assert words in refusal(f"date {action}")


@pytest.mark.parametrize(
    "text",
    [
        "March 14-16, 2026",
        "March 14-16",
        "14 – 16 March 2026",
        "14/15 March 2026",
        "March 14th and 16th, 2026",
        "30 March - 2 April 2026",
        "14.-16.03.2026",
        "2026-03-14/16",
        "March 14, 2026 9:00-10:00",
        "March 14, 2026 11:00-1:00",
        "March 14, 2026 9-11am",
        "March 14, 2026 9am-11",
        "2026-03-14 09:00-10:00",
        "2026-03-14T09:00-17:00",
    ],
)
def test_a_range_is_no_date(refusal, text):
    assert "split a range" in refusal("date parse text=text", text=text)


@pytest.mark.parametrize(
    ("action", "pattern"),
    [
        ("date", r"\d{4}-\d\d-\d\d"),
        ("date now format=datetime", r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d"),
        ("date iso", r"[\d-]{10}T[\d:]{8}\.\d{3}Z"),
        ('time format="ISO"', r"[\d-]{10}T[\d:]{8}\.\d{3}Z"),
        ("time", r"\d\d:\d\d:\d\d"),
        ('time format=local zone="Asia/Tokyo"', r"\w{3} \w{3} \d\d \d{4} [\d:]{8} GMT\+0900 \(JST\)"),
    ],
)
def test_the_clock(value, action, pattern):
    assert re.fullmatch(pattern, value(action))


def test_the_fields_of_the_clock_are_one_instant(value):
    before = int(time.time())
    now = value('date format=object zone="UTC"')
    assert before <= now["epochSec"] == now["epochMs"] // 1000 <= time.time()
    assert now["iso"].startswith(f"{now['date']}T{now['time']}")
    assert "year" not in value("time format=object")
