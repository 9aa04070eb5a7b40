import unittest

from billing.invoice import Invoice, Line
from billing.refunds import refund


class BillingTest(unittest.TestCase):
    def setUp(self):
        self.invoice = Invoice([Line("Pen", 500, 2), Line("Ink", 3000)], discount=400)

    def test_the_discount_is_proportional(self):
        self.assertEqual(self.invoice.amounts(), [900, 2700])

    def test_a_refund_includes_the_discount(self):
        self.assertEqual(refund(self.invoice, [2]), 2700)
