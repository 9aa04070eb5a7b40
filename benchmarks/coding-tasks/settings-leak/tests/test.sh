#!/bin/bash
# The reward becomes 1 only after the last test has passed, so exiting early earns nothing.
echo 0 > /logs/verifier/reward.txt
python3 -I - <<'END'
import os, pathlib, sys, unittest

sys.path.append(os.getcwd())
result = unittest.TextTestRunner(verbosity=2).run(unittest.defaultTestLoader.discover("/tests"))
if result.testsRun and result.wasSuccessful() and not result.skipped:
    pathlib.Path("/logs/verifier/reward.txt").write_text("1\n")
END
