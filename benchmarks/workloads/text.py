def main(size, rows, inc):
    report = ""
    for row in rows:
        report += f"{row['buyer']['name']}: {row['price']}\n"
    return len(report)
