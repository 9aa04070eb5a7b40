import unittest

from billing.invoice import Invoice, Line
from billing.refunds import refund


def invoice(prices, discount):
    return Invoice([Line("Item", price) for price in prices], discount)


class DiscountTest(unittest.TestCase):
    def test_the_earlier_of_equal_lines_gets_the_odd_cent(self):
        self.assertEqual(invoice([1000] * 3, 100).amounts(), [966, 967, 967])
        self.assertEqual(invoice([1000] * 3, 200).amounts(), [933, 933, 934])

    def test_the_line_that_lost_most_gets_the_odd_cent(self):
        self.assertEqual(invoice([400, 100, 200], 10).amounts(), [394, 99, 197])
        self.assertEqual(invoice([300, 200, 200, 400], 4).amounts(), [299, 199, 199, 399])

    def test_a_free_line_gets_no_discount(self):
        self.assertEqual(invoice([0, 100, 100, 0], 1).amounts(), [0, 99, 100, 0])

    def test_only_free_lines(self):
        free = invoice([0, 0], 0)
        self.assertEqual((free.amounts(), free.total, refund(free, [1])), ([0, 0], 0, 0))

    def test_large_amounts_are_exact(self):
        large = invoice([10**18] * 3, 10**18)
        self.assertEqual(large.amounts(), [2 * 10**18 // 3 + extra for extra in (0, 1, 1)])

    def test_a_refund_is_what_the_line_shows(self):
        paid = invoice([1000] * 3, 100)
        self.assertEqual([refund(paid, [number]) for number in (1, 2, 3)], [966, 967, 967])
        self.assertEqual(refund(paid, [1, 2, 3, 3]), 2900)

    def test_the_layout_is_unchanged(self):
        printed = Invoice([Line("Pen", 500, 2), Line("Ink", 3000)], 400).render()
        self.assertEqual(
            printed, "Pen             9.00\nInk            27.00\nTotal          36.00"
        )

    def test_bad_input_is_still_refused(self):
        for discount in (-1, 101):
            self.assertRaises(ValueError, invoice, [100], discount)
        for number in (0, 2):
            self.assertRaises(ValueError, refund, invoice([100], 0), [number])
