"""A whole job with a workbook, a database and an API, in which a person sees every change before any is made.

pip install ".[sql,xlsx]" && python examples/refunds/app.py
"""

import json
import sys
from pathlib import Path

from shop import make_files, payment_service

from qplan import Change, ModuleRegistry, PermissionDenied, Permissions, Sql, openapi_modules, run_qplan_sync

HERE = Path(__file__).parent
FOLDER = Path("out/refunds")


def review(changes: list[Change]) -> bool:
    for change in changes:
        print(f"line {change.line}: {change.label} {json.dumps(change.arguments)}")
    return input(f"Make these {len(changes)} changes? [y/N] ").strip().lower() == "y"


def main() -> None:
    make_files(FOLDER)
    database = Sql(f"sqlite:///{FOLDER / 'shop.db'}", write=True, id="db")
    permissions = Permissions(root=FOLDER, protected=[*database.files, "returns.xlsx"])
    with payment_service() as url:
        registry = ModuleRegistry([database, *openapi_modules(HERE / "payments.yaml", name="payments", base_url=url)])
        try:
            run_qplan_sync((HERE / "refunds.qp").read_text(), registry=registry, permissions=permissions, review=review)
        except PermissionDenied as refusal:
            sys.exit(str(refusal))


if __name__ == "__main__":
    main()
