def main(size, rows, inc):
    sums, groups = {}, {}
    for row in rows:
        name = row["buyer"]["name"]
        sums[name] = sums.get(name, 0) + row["price"]
        groups.setdefault(name, []).append(row["id"])
    return max(sums.values()) + len(groups)
