kind: suite
description: Questions that my agent must get right
pass_threshold: 0.7 # a case passes when this share of its expectations is met

# Or name a file here, such as cases.csv with the columns id, input and expected.
cases:
  - id: opening-hours
    input: When are you open?
    expect:
      - monday # contains, ignoring case and spacing
      - any: [9 am, "9:00"] # one of these; a number matches whole
      - not: sunday # a constraint: breaking it fails the case
      - max_latency: 10

  - id: follow-up
    history:
      - user: When are you open?
      - assistant: Monday to Friday.
    input: And until when?
    expect:
      - regex: '5\s?pm|17:00'
      # With --judge MODEL, an expectation can be in plain words:
      # - judge: Gives the closing time without being asked twice
      #   weight: 0.5
