#!/bin/bash
# The reward becomes 1 only after the last check has passed, so exiting early earns nothing.
echo 0 > /logs/verifier/reward.txt
node /tests/check.cjs
