kind: evolvability
description: A command-line expense splitter that later gains weights and repayments
max_points: 300
default_reference: tidy
app: {install: ""}

tests:
  - name: adds up expenses and refunds
    stage: base
    command: python3 $TESTS/check.py balances
    isolated: true

  - name: gives odd cents to the sharers listed first
    stage: base
    command: python3 $TESTS/check.py odd-cents
    isolated: true

  - name: reads and writes the stated formats
    stage: base
    command: python3 $TESTS/check.py formats
    isolated: true

  - name: reports and skips bad lines
    stage: base
    command: python3 $TESTS/check.py bad-lines
    isolated: true

  - name: splits expenses and refunds by weight
    stage: feature
    command: python3 $TESTS/check.py weights
    isolated: true

  - name: gives odd cents to those who lost the most
    stage: feature
    command: python3 $TESTS/check.py weighted-odd-cents
    isolated: true

  - name: records repayments
    stage: feature
    command: python3 $TESTS/check.py repayments
    isolated: true

  - name: reports bad weights and repayments
    stage: feature
    command: python3 $TESTS/check.py new-bad-lines
    isolated: true
