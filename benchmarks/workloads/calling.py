def main(size, rows, inc):
    total = 0
    for i in range(size):
        total += inc(n=i)
    return total
