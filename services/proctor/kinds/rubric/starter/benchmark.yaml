kind: rubric
description: One small coding task
language: python
main_file: main.py # for code that has no file name
probe: bash $TESTS/probe.sh
probe_isolated: true # the program cannot see or disturb it

dimensions: # their weights must sum to 1
  - name: correctness
    weight: 0.6
    start: 10
    criteria:
      - name: adds
        probes: adds # evidence decides if it can, and else the judge
        ask: The program prints the sum of the numbers.
        if_no: -10
        required: true

  - name: economy
    weight: 0.2
    measure: code_lines
    bands: {0: 10, 10: 7, 30: 3} # from so many lines, that score

  - name: explanation
    weight: 0.2
    start: 0
    criteria:
      - name: explained
        ask: The answer says correctly how the program works. # needs --judge, or a scoring sheet
        if_yes: 10
