def refund(invoice, line_numbers):
    """What to pay back for these lines, which are numbered from 1. Each counts once."""
    amounts, cents = invoice.amounts(), 0
    for number in set(line_numbers):
        if not 1 <= number <= len(invoice.lines):
            raise ValueError(f"there is no line {number}")
        cents += amounts[number - 1]
    return cents
