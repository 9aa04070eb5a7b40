import unittest

from minibuild.errors import CycleError
from minibuild.parser import parse
from minibuild.planner import plan


class PlannerTest(unittest.TestCase):
    def test_dependencies_come_first(self):
        self.assertEqual(plan(parse("app: lib\nlib:"), ["app"]), ["lib", "app"])

    def test_a_cycle_is_refused(self):
        self.assertRaises(CycleError, plan, parse("a: b\nb: a"), ["a"])
