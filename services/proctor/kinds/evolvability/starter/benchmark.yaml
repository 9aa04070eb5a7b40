kind: evolvability
description: A counter that learns to count down
max_points: 50

tests:
  # With --tester, a model carries out the check on any interface.
  # The script needs no model, and fits the program in references/.
  - name: counts up
    stage: base
    check: The count starts at 0. Raise it twice, and it is 2.
    script:
      - expect: &count {role: status}
        equals: 0
      - &up
        click: {role: button, name: Up}
      - *up
      - expect: *count
        equals: 2

  - name: counts down
    stage: feature
    check: Raise the count to 1 and lower it, and it is 0. Try to lower it again, and it stays 0.
    script:
      - *up
      - &down
        - click: {role: button, name: Down}
        - expect: *count
          equals: 0
      - *down
