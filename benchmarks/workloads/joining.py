def main(size, rows, inc):
    pairs = [[a["price"], b["price"]] for a in rows for b in rows if b["id"] == a["id"] + 1]
    return sum([left * right for left, right in pairs])
