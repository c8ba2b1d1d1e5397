def main(size, rows, inc):
    pick = {"due": [row["price"] for row in rows if row["state"] != "paid"]}
    total = inc(n=sum(pick["due"]))
    if total > 500:
        total -= 50
    return total
