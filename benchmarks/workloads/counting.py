def main(size, rows, inc):
    i = total = 0
    while i < size:
        if i % 3 == 0 or i > 1000:  # noqa: SIM108
            total = total + i * 3
        else:
            total = total - 2
        i = i + 1
    return total
