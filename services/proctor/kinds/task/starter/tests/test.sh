#!/bin/bash
# Runs in the working directory after the agent has finished. Its exit status is ignored:
# the score is the number that it writes to reward.txt.
answer=$(python3 -c '
from stats import median
print(*(float(median(values)) for values in ([1, 2, 3, 4], [10, 2], [9, 1, 5])))
')
expected="2.5 6.0 5.0"
echo "expected: $expected"
echo "found:    $answer"

if [ "$answer" = "$expected" ]; then reward=1; else reward=0; fi
echo "$reward" > /logs/verifier/reward.txt
