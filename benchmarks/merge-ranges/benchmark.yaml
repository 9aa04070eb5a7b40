kind: rubric
description: A Python filter that merges ranges, where being right counts most
language: python
main_file: merge.py
probe: python3 $TESTS/probe.py
probe_isolated: true
default_reference: sorted-sweep

dimensions:
  - name: correctness
    description: It gives the right output, also at the edges
    weight: 0.7
    start: 10
    criteria:
      - {name: runs, probes: runs, ask: The program runs., if_no: -2, required: true}
      - name: merges
        probes: overlaps
        ask: The program merges ranges that overlap, nest or touch.
        if_no: -5
        required: true
      - {name: no_input, probes: empty, ask: The program prints nothing for no input., if_no: -1}
      - name: skips_bad_lines
        probes: bad_lines
        ask: The program skips lines that are not ranges.
        if_no: -2
        required: true

  - name: brevity
    description: It is no longer than it needs to be
    weight: 0.1
    measure: code_lines
    bands: {0: 10, 31: 7, 61: 3}

  - name: clarity
    description: The code and its explanation are easy to follow
    weight: 0.2
    start: 0
    criteria:
      - {name: readable, ask: The code has clear names and a simple structure., if_yes: 4}
      - {name: explained, ask: The answer says correctly how the program works., if_yes: 3}
      - {name: growth, ask: The answer says correctly how its time grows with the input., if_yes: 3}
