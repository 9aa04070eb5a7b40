from dataclasses import dataclass

from .money import format_cents, split


@dataclass(frozen=True)
class Line:
    item: str
    unit_price: int
    quantity: int = 1

    @property
    def price(self):
        return self.unit_price * self.quantity


class Invoice:
    def __init__(self, lines, discount=0):
        self.lines = list(lines)
        self.subtotal = sum(line.price for line in self.lines)
        if not 0 <= discount <= self.subtotal:
            raise ValueError("the discount must be between 0 and the subtotal")
        self.discount = discount
        self.total = self.subtotal - discount

    def amounts(self):
        """What each line costs after its share of the discount."""
        prices = [line.price for line in self.lines]
        shares = split(self.discount, prices)
        return [price - shares[index] for index, price in enumerate(prices)]

    def render(self):
        rows = [(self.lines[index].item, cents) for index, cents in enumerate(self.amounts())]
        rows.append(("Total", self.total))
        return "\n".join(f"{name:<12}{format_cents(cents):>8}" for name, cents in rows)
