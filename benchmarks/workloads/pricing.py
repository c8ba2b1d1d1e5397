from decimal import ROUND_HALF_UP, Decimal


def main(size, rows, inc):
    share, tax, cent = Decimal("0.35"), Decimal("0.075"), Decimal("0.01")
    due = Decimal(0)
    for row in rows:
        net = row["price"] * share
        due += net + (net * tax).quantize(cent, rounding=ROUND_HALF_UP)
    return int(due * 100)
