def main(size, rows, inc):
    total = 0
    for start in range(1, size // 100):
        n = start
        while n != 1:
            n = n // 2 if n % 2 == 0 else 3 * n + 1
            total += 1
    return total
