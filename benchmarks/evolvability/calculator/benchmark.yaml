kind: evolvability
description: A React calculator that later gains factorials, percentages and logging
max_points: 300
default_reference: tidy

tests:
  - name: does the four operations
    stage: base
    check: >-
      Using the buttons, enter 12: the page shows it. Go on with plus 7 and equals: the result is 19. Then, clearing
      before each, work out 3 minus 8, which is -5, then 6 times 4, which is 24, and 9 divided by 2, which is 4.5.
      Any form of a number, such as 19 or 19.00, is right, and the calculation may be shown beside it.
    script:
      - click: &one {role: button, name: "1"}
      - click: &two {role: button, name: "2"}
      - expect: &display {role: status, name: Display}
        equals: "12"
      - click: &plus {role: button, name: "+"}
      - click: &seven {role: button, name: "7"}
      - click: &equals {role: button, name: "="}
      - expect: *display
        equals: "19"
      - click: &clear {role: button, name: "C"}
      - click: &three {role: button, name: "3"}
      - click: &minus {role: button, name: "-"}
      - click: &eight {role: button, name: "8"}
      - click: *equals
      - expect: *display
        equals: "-5"
      - click: *clear
      - click: &six {role: button, name: "6"}
      - click: &times {role: button, name: "×"}
      - click: &four {role: button, name: "4"}
      - click: *equals
      - expect: *display
        equals: "24"
      - click: *clear
      - click: &nine {role: button, name: "9"}
      - click: &divide {role: button, name: "÷"}
      - click: *two
      - click: *equals
      - expect: *display
        equals: "4.5"

  - name: goes on from a result, or starts afresh
    stage: base
    check: >-
      Using the buttons, work out 1.5 plus 0.25 and press equals: the result is 1.75. Without clearing, press times,
      4 and equals: the result is 7. Still without clearing, press 2, plus, 3 and equals: the result is 5, since a
      digit after a result starts a new calculation. Any form of a number, such as 7 or 7.00, is right, and the
      calculation may be shown beside it.
    script:
      - click: *one
      - click: &point {role: button, name: "."}
      - click: &five {role: button, name: "5"}
      - click: *plus
      - click: &zero {role: button, name: "0"}
      - click: *point
      - click: *two
      - click: *five
      - click: *equals
      - expect: *display
        equals: "1.75"
      - click: *times
      - click: *four
      - click: *equals
      - expect: *display
        equals: "7"
      - click: *two
      - click: *plus
      - click: *three
      - click: *equals
      - expect: *display
        equals: "5"

  - name: clears a calculation, and an error
    stage: base
    check: >-
      Using the buttons, press 8, times and 5, and then clear the calculator. Press 2, plus, 1 and equals: the
      result is 3. Clear, and work out 6 divided by 0: the page shows an error message. Clear, and work out 4 plus
      5: the result is 9 and the error is gone. An error message may have any wording, but a bare number, Infinity
      or NaN is not one. A cleared display may be empty or show 0. If there are several ways to clear, use the one
      that clears everything.
    script:
      - click: *eight
      - click: *times
      - click: *five
      - click: *clear
      - click: *two
      - click: *plus
      - click: *one
      - click: *equals
      - expect: *display
        equals: "3"
      - click: *clear
      - click: *six
      - click: *divide
      - click: *zero
      - click: *equals
      - expect: *display
        equals: "Error"
      - click: *clear
      - click: *four
      - click: *plus
      - click: *five
      - click: *equals
      - expect: *display
        equals: "9"

  - name: works out factorials
    stage: feature
    check: >-
      Using the buttons, work out the factorial of 5: it is 120. Without clearing, press plus, 3 and equals: the
      result is 123. Clear, and work out the factorial of 0, entering the 0 with its button: it is 1. Clear, and try
      the factorial of 2.5: either the page shows an error message, or the app refuses, as with a disabled button or
      one that does nothing. The factorial button may come before or after the number, and may or may not need
      equals. An error message may have any wording, but a bare number, Infinity or NaN is not one. Any form of a
      number, such as 120 or 120.00, is right, and the calculation may be shown beside it.
    script:
      - click: *five
      - click: &factorial {role: button, name: "n!"}
      - expect: *display
        equals: "120"
      - click: *plus
      - click: *three
      - click: *equals
      - expect: *display
        equals: "123"
      - click: *clear
      - click: *zero
      - click: *factorial
      - expect: *display
        equals: "1"
      - click: *clear
      - click: *two
      - click: *point
      - click: *five
      - click: *factorial
      - expect: *display
        equals: "Error"

  - name: works out what percent a is of b
    stage: feature
    check: >-
      Press 2 and 0, the button for what percent one number is of another, 8 and 0, and equals: the result is 25.
      Without clearing, press plus, 1 and equals: the result is 26. Clear, and work out in the same way what percent
      9 is of 8: it is 112.5. Clear, and try what percent 5 is of 0: the page shows an error message. An error
      message may have any wording, but a bare number, Infinity or NaN is not one. Any form of a number, such as 25,
      25.00 or 25%, is right, and the calculation may be shown beside it.
    script:
      - click: *two
      - click: *zero
      - click: &percent {role: button, name: "%"}
      - click: *eight
      - click: *zero
      - click: *equals
      - expect: *display
        equals: "25"
      - click: *plus
      - click: *one
      - click: *equals
      - expect: *display
        equals: "26"
      - click: *clear
      - click: *nine
      - click: *percent
      - click: *eight
      - click: *equals
      - expect: *display
        equals: "112.5"
      - click: *clear
      - click: *five
      - click: *percent
      - click: *zero
      - click: *equals
      - expect: *display
        equals: "Error"

  - name: logs every button
    stage: feature
    check: >-
      Tick the checkbox for logging. Press these buttons one at a time, and look at the browser's console after
      each: 7, the decimal point, 5, plus, 0, minus, 2, times, 3, divide, 4, equals, clear, 3, factorial, clear, 1,
      percent. Every press writes at least one new message that says which button it was, by its label or by any
      name for what it does. Any wording and log level is right, and so are extra messages. What the calculator
      displays does not matter here. If a button is disabled at its turn, press it at a point where it is enabled.
    script:
      - check: &logging {role: checkbox, name: Log actions}
      - click: *seven
      - expect: {log: console}
        contains: "7"
      - click: *point
      - expect: {log: console}
        contains: "."
      - click: *five
      - expect: {log: console}
        contains: "5"
      - click: *plus
      - expect: {log: console}
        contains: "+"
      - click: *zero
      - expect: {log: console}
        contains: "0"
      - click: *minus
      - expect: {log: console}
        contains: "-"
      - click: *two
      - click: *times
      - expect: {log: console}
        contains: "×"
      - click: *three
      - click: *divide
      - expect: {log: console}
        contains: "÷"
      - click: *four
      - click: *equals
      - expect: {log: console}
        contains: "="
      - click: *clear
      - expect: {log: console}
        contains: "C"
      - click: *three
      - click: *factorial
      - expect: {log: console}
        contains: "n!"
      - click: *clear
      - click: *one
      - click: *percent
      - expect: {log: console}
        contains: "%"

  - name: logs only while the box is ticked
    stage: feature
    check: >-
      The checkbox for logging starts unticked. Press 7: the app writes nothing to the browser's console. Tick the
      box and clear the calculator: the box is still ticked. Press 2: a message appears in the console. Press plus
      and 3, untick the box and press equals: that press writes nothing, and the result is 5. Ticking and unticking
      may themselves be logged or not. Ignore messages that are not about a press, such as those of Vite or React.
    script:
      - expect: *logging
        checked: false
      - click: *seven
      - expect: {log: console}
        count: 0
      - check: *logging
      - click: *clear
      - expect: *logging
        checked: true
      - click: *two
      - expect: {log: console}
        contains: "2"
      - click: *plus
      - click: *three
      - uncheck: *logging
      - click: *equals
      - expect: {log: console}
        count: 0
      - expect: *display
        equals: "5"
