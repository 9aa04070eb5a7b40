import subprocess
import sys
import tempfile
import unittest

from minibuild.errors import CycleError
from minibuild.parser import parse
from minibuild.planner import plan

DIAMOND = "app: client server\nclient: shared\nserver: shared\nshared:"


def build(text, *targets):
    with tempfile.NamedTemporaryFile("w") as file:
        print(text, file=file, flush=True)
        command = [sys.executable, "-m", "minibuild", file.name, *targets]
        done = subprocess.run(command, capture_output=True, text=True, timeout=10)
    return done.returncode, (done.stdout + done.stderr).strip()


class PlannerTest(unittest.TestCase):
    def test_a_shared_dependency_is_built_once(self):
        self.assertEqual(plan(parse(DIAMOND), ["app"]), ["shared", "client", "server", "app"])

    def test_targets_may_overlap_and_repeat(self):
        self.assertEqual(build(DIAMOND, "server", "app", "app"), (0, "shared server client app"))

    def test_a_long_chain(self):
        text = "".join(f"t{n}: t{n + 1}\n" for n in range(5000)) + "t5000:"
        self.assertEqual(build(text, "t0"), (0, " ".join(f"t{n}" for n in range(5000, -1, -1))))

    def test_many_layers_of_shared_dependencies(self):
        text = "".join(f"{side}{n}: a{n + 1} b{n + 1}\n" for n in range(60) for side in "ab")
        order = " ".join(f"a{n} b{n}" for n in range(60, 0, -1))
        self.assertEqual(build(text + "a60:\nb60:", "a0"), (0, f"{order} a0"))

    def test_only_the_cycle_is_shown(self):
        text = "app: a\na: leaf b\nb: leaf a\nleaf:"
        self.assertEqual(build(text, "app"), (1, "dependency cycle: a -> b -> a"))

    def test_a_target_that_needs_itself(self):
        with self.assertRaisesRegex(CycleError, "^dependency cycle: a -> a$"):
            plan({"a": ["a"]}, ["a"])

    def test_only_needed_targets_are_checked(self):
        text = "good:\nloop: loop\nbad: missing"
        self.assertEqual(build(text, "good"), (0, "good"))
        self.assertEqual(build(text, "bad"), (1, "unknown target: missing"))
