def main(size, rows, inc):
    total = 0
    for row in rows:
        if row["state"] == "due" and row["buyer"]["rank"] > 1:
            total = total + row["price"]
    return total
