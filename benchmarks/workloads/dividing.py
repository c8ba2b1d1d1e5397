def main(size, rows, inc):
    total = 0
    for i in range(size // 100):
        for j in range(1, 101):
            total = total + i / j + i // 7
    return total
