def main(size, rows, inc):
    total = 0
    for i in range(size):
        work = {}
        for _ in range(3):
            try:
                work = {"next": inc(n=i)}
                break
            except ValueError:
                pass
        total += work.get("next", 0)
    return total
