def refund(invoice, line_numbers):
    """What to pay back for these lines, which are numbered from 1. Each counts once."""
    cents = 0
    for number in set(line_numbers):
        if not 1 <= number <= len(invoice.lines):
            raise ValueError(f"there is no line {number}")
        cents += round(invoice.lines[number - 1].price * invoice.total / invoice.subtotal)
    return cents
