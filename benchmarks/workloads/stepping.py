def main(size, rows, inc):
    total = 0
    for i in range(size):
        following = inc(n=i)
        advance = {"value": following, "even": following % 2 == 0}
        if advance["even"]:
            total += advance["value"]
    return total
