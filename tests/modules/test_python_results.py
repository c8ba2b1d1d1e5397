"""What a Python value becomes in a plan."""

import dataclasses
import ipaddress
import itertools
import threading
import typing
from collections.abc import AsyncIterator, Iterable, Iterator
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from typing import Annotated, Any, Generic, NotRequired, TypeVar

import numpy
import pandas
import pydantic
import pytest
from pydantic import BaseModel, Field, PlainSerializer, computed_field

import qplan
from qplan import ModuleRegistry, action, action_module

NOON = datetime(2026, 3, 1, 12, tzinfo=UTC)
T = TypeVar("T")


def giving(value, annotation=Any):
    def give():
        return value

    give.__annotations__ = {"return": annotation}
    return ModuleRegistry([action(give)])


def given(value, annotation=Any):
    return qplan.run_qplan_sync("give -> r; return r", registry=giving(value, annotation)).result


def result(plan, *modules, **options):
    return qplan.run_qplan_sync(plan, registry=ModuleRegistry(modules), **options).result


@pydantic.dataclasses.dataclass
class Invoice:
    days_late: Annotated[int, Field(alias="daysLate")]
    note: Annotated[str, Field(exclude=True)] = "private"

    @computed_field
    @property
    def overdue(self) -> bool:
        return self.days_late > 0


class Token(BaseModel):
    issued: Annotated[datetime, PlainSerializer(lambda at: int(at.timestamp()), return_type=int, when_used="json")]
    shown: Annotated[Decimal, PlainSerializer(str, return_type=str, when_used="json")] = Decimal("1.50")
    price: Decimal = Decimal("1.50")
    until: datetime = NOON
    lasts: timedelta = timedelta(minutes=1)
    scopes: set[str] = {"b", "c", "a"}


class Lease(BaseModel, ser_json_bytes="base64"):
    address: ipaddress.IPv4Address
    site: pydantic.HttpUrl = pydantic.HttpUrl("https://example.com/")
    key: pydantic.SecretStr = pydantic.SecretStr("hunter2")
    blob: bytes = b"\xff"


class Camel(BaseModel, serialize_by_alias=True):
    user_id: int = Field(alias="userId")


class Record(BaseModel, serialize_by_alias=False):
    key: str = Field(alias="_key")
    owner: Camel


class Tree(BaseModel):
    type: str
    more: list["Tree"] = []


MODELS = [
    (Invoice(daysLate=9), {"daysLate": 9, "overdue": True}),
    (
        Token(issued=NOON),
        {
            "issued": 1772366400,
            "shown": "1.50",
            "price": 1.5,
            "until": "2026-03-01T12:00:00+00:00",
            "lasts": 60,
            "scopes": ["a", "b", "c"],
        },
    ),
    (
        Lease(address="192.0.2.1"),
        {"address": "192.0.2.1", "site": "https://example.com/", "key": "**********", "blob": "_w=="},
    ),
    (Record(_key="k", owner=Camel(userId=1)), {"key": "k", "owner": {"userId": 1}}),
    (Tree(type="a", more=[Tree(type="b")]), {"type": "a", "more": [{"type": "b", "more": []}]}),
    (ipaddress.ip_network("192.0.2.0/24"), "192.0.2.0/24"),
    (pydantic.RootModel[list[Decimal]]([Decimal("2.5")]), [2.5]),
]


@pytest.mark.parametrize(("value", "expected"), MODELS)
def test_a_value_is_dumped_as_its_schema_describes_it(value, expected):
    assert given(value, type(value)) == expected
    assert given({"in": [value]}) == {"in": [expected]}
    assert given([value] * 3000, list[type(value)]) == [expected] * 3000
    operation = giving(value, type(value)).describe("give").operations[None]
    qplan.modules.schemas.Schemas(operation.output_schema).validator({"$ref": "#"}, "result")(expected)


class Tag(BaseModel, frozen=True):
    n: int


class Post(BaseModel):
    tags: set[Tag]


def test_a_set_of_models():
    assert given({Tag(n=2), Tag(n=1)}, set[Tag]) == [{"n": 1}, {"n": 2}]
    assert given([Post(tags={Tag(n=1)})], list[Post]) == [{"tags": [{"n": 1}]}]


class Box(BaseModel, arbitrary_types_allowed=True):
    anything: Any = None
    cells: numpy.ndarray | None = None
    pages: Iterable[int] = ()


def test_a_model_may_hold_anything_that_a_result_may():
    inside = {1: Lease(address="192.0.2.1"), 2: numpy.int64(3), 3: Decimal("0.5")}
    got = given(Box(anything=inside, cells=numpy.eye(1), pages=iter([1, 2])), Box)
    assert got == {"anything": {"1": MODELS[2][1], "2": 3, "3": 0.5}, "cells": [[1]], "pages": [1, 2]}
    assert given(Box(anything=pandas.NaT), Box)["anything"] is None
    for bad, words in [(float("nan"), "NaN"), (object(), "a Python object")]:
        with pytest.raises(qplan.PlanFailed, match=rf"result\.anything is {words}"):
            given(Box(anything=bad), Box)


def test_an_iterator_in_a_model_survives_a_copy_that_moves_to_a_thread():
    got = given(Box(anything=[[n] for n in range(20_000)], pages=iter([1, 2])), Box)
    assert got["pages"] == [1, 2]


class User(BaseModel):
    name: str


class Account(User):
    password: str


def test_the_declared_type_says_which_fields_there_are():
    assert given(Account(name="a", password="p"), User) == {"name": "a"}
    assert given(NOON, Annotated[datetime, PlainSerializer(lambda at: at.year, return_type=int)]) == 2026


@pytest.mark.parametrize("annotation", [User, BaseModel, Invoice])
def test_a_result_of_another_type_loses_nothing(annotation):
    assert given([Camel(userId=1)], list[annotation]) == [{"userId": 1}]
    assert given({"other": 1}, annotation) == {"other": 1}


class Level(typing.TypedDict):
    sold_out: bool
    below: NotRequired[list["Level"]]


class Page(typing.TypedDict, Generic[T]):
    items: list[T]


@dataclasses.dataclass
class Shelf:
    level: Level


@pytest.mark.parametrize(
    ("annotation", "path"),
    [(Level, ""), (Level, ".below[0]"), (list[Level], "[0]"), (Page[Level], ".items[0]"), (Shelf, ".level")],
)
def test_the_fields_of_a_typed_dict_are_checked(annotation, path):
    registry = giving(None, annotation)
    assert qplan.validate(f"give -> r; print r{path}.sold_out", registry=registry).ok
    assert qplan.validate(f"give -> r; print r{path}.soldout", registry=registry).diagnostics[0].code == "unknown-field"


def test_a_typed_dict_keeps_the_keys_that_it_does_not_list():
    assert given({"sold_out": True, "id": 1}, Level) == {"sold_out": True, "id": 1}


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (numpy.float64(0.9) > 0.5, True),
        (numpy.float32(0.1), 0.1),
        (numpy.longdouble(2.5), 2.5),
        (numpy.arange(4).reshape(2, 2), [[0, 1], [2, 3]]),
        (numpy.array([0.1], dtype="float32"), [0.1]),
        (numpy.array(["2026-03-01T12:00", "NaT"], dtype="datetime64[ns]"), ["2026-03-01T12:00:00", None]),
        (numpy.timedelta64(2_000_000_000, "ns"), 2),
        ({numpy.int64(1): numpy.str_("a")}, {"1": "a"}),
        ([pandas.NaT, pandas.NA, pandas.Timestamp("2026-03-01")], [None, None, "2026-03-01T00:00:00"]),
    ],
)
def test_numpy_and_pandas(value, expected):
    assert repr(given(value)) == repr(expected)


@pytest.mark.parametrize("value", [pandas.Series({"a": 1}), pandas.DataFrame({"a": [1]}), b"a", {"in": iter([1])}])
def test_what_has_no_one_form_is_refused(value):
    with pytest.raises(qplan.PlanFailed, match="which a plan cannot hold"):
        given(value)


def test_a_generator_gives_a_list():
    @action
    def pages(last: int) -> Iterator[User]:
        assert threading.current_thread() is not threading.main_thread()
        yield from (User(name=str(n)) for n in range(last))

    @action
    async def stream() -> AsyncIterator[int]:
        yield 1

    @action_module
    def untyped(inputs):
        yield 2

    plan = "pages last=2 -> a; stream -> b; untyped -> c; return [a[1].name, b, c]"
    assert result(plan, pages, stream, untyped) == ["1", [1], [2]]
    assert given(map(str, [1])) == ["1"]


def test_an_endless_generator_meets_a_limit():
    with pytest.raises(qplan.LimitExceeded, match="more than 5,000"):
        qplan.run_qplan_sync("give", registry=giving(itertools.count()), limits=qplan.Limits(value_size=5000))


class Broken(BaseModel):
    n: Annotated[int, PlainSerializer(lambda n: 1 // 0)]


@pytest.mark.parametrize(("value", "annotation"), [({"handle": object()}, dict), (Broken(n=1), Broken)])
def test_a_change_whose_result_cannot_be_held_is_not_made_again(value, annotation):
    charges = []

    def charge():
        charges.append(1)
        return value

    charge.__annotations__ = {"return": annotation}
    with pytest.raises(qplan.PlanFailed):
        result('step id="pay" onError="retry=3" backoff=1 { charge }', action(charge))
    assert charges == [1]
