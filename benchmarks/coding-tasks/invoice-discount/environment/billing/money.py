def format_cents(cents):
    return f"{cents // 100}.{cents % 100:02}"


def split(cents, weights):
    """Splits an amount in proportion to the weights."""
    total = sum(weights)
    return [round(cents * weight / total) for weight in weights]
