def format_cents(cents):
    return f"{cents // 100}.{cents % 100:02}"


def split(cents, weights):
    """Splits an amount in proportion to the weights. The largest remainders get the odd cents."""
    total = sum(weights)
    if not total:
        return [0] * len(weights)
    shares = [cents * weight // total for weight in weights]
    by_remainder = sorted(range(len(weights)), key=lambda index: -(cents * weights[index] % total))
    for index in by_remainder[: cents - sum(shares)]:
        shares[index] += 1
    return shares
