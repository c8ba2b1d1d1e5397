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
        ('format="YYYY/MM"', "format"),
    ],
)
def test_errors(refusal, action, words):
    assert words in refusal(f"date {action}")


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
