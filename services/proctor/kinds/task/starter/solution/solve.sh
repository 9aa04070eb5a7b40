#!/bin/bash
# A correct solution. `proctor validate` checks that the task scores 1 with it, and 0 without.
cat > stats.py <<'END'
def median(values):
    ordered = sorted(values)
    middle = len(ordered) // 2
    if len(ordered) % 2:
        return ordered[middle]
    return (ordered[middle - 1] + ordered[middle]) / 2
END
