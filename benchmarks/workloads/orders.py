import csv
from decimal import Decimal


def main():
    rows = []
    with open("orders.csv", newline="") as stream:
        for row in csv.DictReader(stream):
            row["id"], row["units"], row["amount"] = int(row["id"]), int(row["units"]), Decimal(row["amount"])
            rows.append(row)
    paid = [row for row in rows if row["status"] == "paid" and row["amount"] > 100]
    regions = {}
    for row in paid:
        regions.setdefault(row["region"], []).append(row)
    totals = [
        {"region": name, "orders": len(orders), "units": sum(order["units"] for order in orders)}
        for name, orders in regions.items()
    ]
    for name, table in (("paid", paid), ("totals", totals)):
        with open(f"{name}.csv", "w", newline="") as stream:
            writer = csv.DictWriter(stream, list(table[0]), lineterminator="\n")
            writer.writeheader()
            writer.writerows(table)
    return f"{sum(line['units'] for line in totals)} units"


if __name__ == "__main__":
    print(main())
