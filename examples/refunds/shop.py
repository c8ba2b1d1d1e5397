"""Stand-ins for a shop's systems, so that the example needs no account: orders, returns and a payment service."""

import json
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import xlsxwriter

ORDERS = [(1001, "pay_a", 49.95), (1002, "pay_b", 120), (1003, "pay_c", 19.99)]
RETURNS = [
    ["Returns, week 12"],
    [],
    ["Order", "Reason"],
    [1001, "damaged"],
    [1003, "too small"],
    [1007, "damaged"],
    [1001, "damaged"],
]


def make_files(folder: Path) -> None:
    """Those of an earlier run are kept, so a second run finds its refunds made."""
    folder.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(folder / "shop.db")) as database, database:
        database.execute("create table if not exists orders (id integer primary key, payment, total, refunded)")
        database.executemany("insert or ignore into orders values (?, ?, ?, false)", ORDERS)
    with xlsxwriter.Workbook(folder / "returns.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        for number, row in enumerate(RETURNS):
            sheet.write_row(number, 0, row)


class Payments(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        print(f"payment service: {self.path} {body['amount']}")
        self.send_response(204)
        self.end_headers()

    def log_message(self, *_: object) -> None:
        pass


@contextmanager
def payment_service() -> Iterator[str]:
    """Gives its URL."""
    with HTTPServer(("127.0.0.1", 0), Payments) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,)).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
