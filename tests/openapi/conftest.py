"""A shop's API, written with FastAPI and served by uvicorn on loopback."""

import socket
import threading
import time
from datetime import date
from typing import Annotated, Literal

import pytest
import uvicorn
from fastapi import Depends, FastAPI, Header, HTTPException, Query, Request, Response
from fastapi.responses import PlainTextResponse, RedirectResponse
from fastapi.security import APIKeyHeader
from pydantic import BaseModel, Field
from support.http_server import serve  # noqa: F401

KEY = "open-sesame-42"


class Line(BaseModel):
    sku: str
    count: int = Field(1, ge=1)


class NewOrder(BaseModel):
    customer: str
    lines: list[Line]
    due: date | None = None
    action: Literal["ship", "hold"] = "ship"


class Order(NewOrder):
    id: int
    total: float


class Change(BaseModel):
    id: str
    note: str | None = "unchanged"


class Folder(BaseModel):
    name: str
    folders: list["Folder"] = []


def shop_app(requests):
    def authorised(key: Annotated[str, Depends(APIKeyHeader(name="X-Key"))]):
        if key != KEY:
            raise HTTPException(403, f"{key} is not a key")

    app = FastAPI(dependencies=[Depends(authorised)])
    tea = Order(id=1, customer="Ada", lines=[Line(sku="tea")], total=2.5)

    @app.middleware("http")
    async def note(request: Request, call_next):
        requests.append(f"{request.method} {request.scope['raw_path'].decode()}?{request.url.query}".rstrip("?"))
        return await call_next(request)

    @app.get("/orders", operation_id="orders/list", responses={200: {"headers": {"Link": {}}}})
    def orders(
        response: Response,
        status: Literal["open", "paid"] = "open",
        tag: Annotated[list[str], Query()] = (),
        page: int = 1,
    ) -> list[Order]:
        if page < 3:
            response.headers["Link"] = f'</orders?page={page + 1}>; rel="next"'
        return [tea.model_copy(update={"id": page})]

    @app.post("/orders", operation_id="create", status_code=201)
    def create(order: NewOrder, x_trace_id: Annotated[str | None, Header()] = None) -> Order:
        if order.customer.isdigit():
            raise HTTPException(int(order.customer))
        return Order(id=2, total=19.99, **order.model_dump() | {"customer": x_trace_id or order.customer})

    @app.get("/orders/{id}")
    def read_order(id: int) -> Order:
        if id != 1:
            raise HTTPException(404, "no such order")
        return tea

    @app.patch("/orders/{id}", operation_id="change")
    def change(id: int, change: Change) -> Change:
        return change

    @app.delete("/orders/{id}", operation_id="cancel", status_code=204)
    def cancel(id: int) -> None: ...

    @app.put("/tags", operation_id="tags")
    def tags(tags: list[str]) -> int:
        return len(tags)

    @app.post("/folders", operation_id="folders")
    def folders(folder: Folder) -> Folder:
        return folder

    @app.get("/users/all", operation_id="users")
    def users() -> list[str]:
        return ["ada"]

    @app.get("/users/{name}/password", operation_id="password")
    def password(name: str) -> str:
        return "private"

    @app.get("/users/{name:path}", operation_id="user", response_class=PlainTextResponse)
    def user(name: str):
        return name

    @app.get("/away", operation_id="away")
    def away(to: str):
        return RedirectResponse(to)

    @app.get("/key", operation_id="key")
    def key(x_key: Annotated[str, Header()]) -> str:
        return x_key

    return app


class Shop:
    def __init__(self, port):
        self.url = f"http://127.0.0.1:{port}"
        self.headers = {"X-Key": KEY}
        self.requests = []
        self.app = shop_app(self.requests)
        self.document = self.app.openapi()


@pytest.fixture(scope="session")
def served_shop():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        shop = Shop(listener.getsockname()[1])
        server = uvicorn.Server(uvicorn.Config(shop.app, log_config=None, ws="none"))
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        while thread.is_alive() and not server.started:
            time.sleep(0.01)
        yield shop
        server.should_exit = True
        thread.join()


@pytest.fixture
def shop(served_shop):
    served_shop.requests.clear()
    return served_shop


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path
