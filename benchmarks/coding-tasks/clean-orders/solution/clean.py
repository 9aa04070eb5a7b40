import csv
import re
import sys
from datetime import datetime
from decimal import Decimal
from pathlib import Path


def date(text):
    form = "%Y-%m-%d" if "-" in text else "%d.%m.%Y" if "." in text else "%b %d, %Y"
    return datetime.strptime(text, form).date().isoformat()


def amount(text):
    sign = "-" if text.startswith(("-", "(")) else ""
    return f"{sign}{Decimal(re.sub(r'[^0-9.]', '', text)):.2f}"


with Path(sys.argv[1]).open(newline="") as source:
    reader = csv.DictReader(source)
    rows = {row["id"]: row for row in reader}
    header = reader.fieldnames
with Path(sys.argv[2]).open("w", newline="") as target:
    writer = csv.DictWriter(target, header)
    writer.writeheader()
    for row in rows.values():
        writer.writerow({**row, "date": date(row["date"]), "amount": amount(row["amount"])})
