from fractions import Fraction


def main(size, rows, inc):
    total = 0
    for i in range(size // 100):
        for j in range(1, 101):
            total = total + Fraction(i, j) + i // 7
    return float(total)
