def main(size, rows, inc):
    items = [{"id": row["id"], "gross": row["price"] * 2} for row in rows if row["state"] != "paid"]
    return sum([item["gross"] for item in items])
