kind: evolvability
description: A Python lending library that gains students, renewals, waiting lists and copies, in turn
max_points: 300
default_reference: tidy
app:
  start: LIBRARY_DB=$(mktemp -d)/library.db python3 app.py
updates:
  - updates/1-students.txt
  - updates/2-renewals.txt
  - updates/3-waiting-lists.txt
  - updates/4-copies.txt

# The browser tests share one database, so each has members and items of its own.
tests:
  - name: lends, charges and remembers
    stage: base
    command: python3 $TESTS/check.py base
    isolated: true

  - name: lends and takes back on the page
    stage: base
    check: >-
      Add a member "Alba" and a tool "Ladder". Lend it to Alba on 1 March 2040: the loan is due on 8 March 2040.
      Return it on 10 March 2040: Alba owes 1300 cents and cannot borrow. Pay 400 cents for Alba, who then owes 900
      and can borrow. Money may be in cents or in whole units, such as $13.00, and dates may have any format. Ignore
      other members and items.
    script:
      - fill: {label: New member}
        value: Alba
      - click: {role: button, name: Add member}
      - expect: {role: row, has_text: Alba, within: &members {role: table, name: Members}}
      - fill: {label: New item}
        value: Ladder
      - click: {role: button, name: Add item}
      - expect: {role: row, has_text: Ladder, within: &items {role: table, name: Items}}
      - fill: {label: Item}
        value: Ladder
      - fill: {label: Member}
        value: Alba
      - fill: {label: Date}
        value: 2040-03-01
      - click: {role: button, name: Lend}
      - expect: {role: row, has_text: Ladder, within: &loans {role: table, name: Loans}}
        contains: 2040-03-08
      - fill: {label: Date}
        value: 2040-03-10
      - click: {role: button, name: Return}
      - expect: {role: row, has_text: Alba, within: *members}
        matches: '\$13\.00\s*No'
      - fill: {label: Payer}
        value: Alba
      - fill: {label: Cents}
        value: 400
      - click: {role: button, name: Pay}
      - expect: {role: row, has_text: Alba, within: *members}
        matches: '\$9\.00\s*Yes'

  - name: gives students more items and half fees
    stage: feature
    update: 1
    command: python3 $TESTS/check.py students
    isolated: true

  - name: adds a student on the page
    stage: feature
    update: 1
    check: >-
      Add a member "Bruno" on the student plan, and a member "Bianca" on the standard plan. The page shows that
      Bruno is a student, and that Bianca is not. Ignore other members and items.
    script:
      - select: {role: combobox, name: Plan}
        value: student
      - fill: {label: New member}
        value: Bruno
      - click: {role: button, name: Add member}
      - expect: {role: row, has_text: Bruno, within: *members}
        contains: student
      - select: {role: combobox, name: Plan}
        value: standard
      - fill: {label: New member}
        value: Bianca
      - click: {role: button, name: Add member}
      - expect: {role: row, has_text: Bianca, within: *members}
        contains: standard

  - name: renews loans
    stage: feature
    update: 2
    command: python3 $TESTS/check.py renewals
    isolated: true

  - name: renews a loan on the page
    stage: feature
    update: 2
    check: >-
      Add a member "Carmen" and a tool "Chisel". Lend it to Carmen on 1 March 2040, and renew the loan on 5 March
      2040. The page shows that the loan is due on 15 March 2040 and has been renewed once. Dates may have any
      format. Ignore other members and items.
    script:
      - expect: {role: button, name: Renew}
      - fill: {label: New member}
        value: Carmen
      - click: {role: button, name: Add member}
      - expect: {role: row, has_text: Carmen, within: *members}
      - fill: {label: New item}
        value: Chisel
      - click: {role: button, name: Add item}
      - expect: {role: row, has_text: Chisel, within: *items}
      - fill: {label: Item}
        value: Chisel
      - fill: {label: Member}
        value: Carmen
      - fill: {label: Date}
        value: 2040-03-01
      - click: {role: button, name: Lend}
      - expect: {role: row, has_text: Chisel, within: *loans}
      - fill: {label: Date}
        value: 2040-03-05
      - click: {role: button, name: Renew}
      - expect: {role: row, has_text: Chisel, within: *loans}
        matches: '2040-03-15\s*1'

  - name: passes items down their waiting lists
    stage: feature
    update: 3
    command: python3 $TESTS/check.py waiting-lists
    isolated: true

  - name: reserves an item on the page
    stage: feature
    update: 3
    check: >-
      Add members "Dario" and "Delia", and a tool "Sander". Lend it to Dario on 1 March 2040, and reserve it for
      Delia: the page shows that Delia is waiting for it. Return it for Dario on 1 March 2040: the page shows that
      it is on loan to Delia. Ignore other members and items.
    script:
      - expect: {role: button, name: Reserve}
      - fill: {label: New member}
        value: Dario
      - click: {role: button, name: Add member}
      - expect: {role: row, has_text: Dario, within: *members}
      - fill: {label: New member}
        value: Delia
      - click: {role: button, name: Add member}
      - expect: {role: row, has_text: Delia, within: *members}
      - fill: {label: New item}
        value: Sander
      - click: {role: button, name: Add item}
      - expect: {role: row, has_text: Sander, within: *items}
      - fill: {label: Item}
        value: Sander
      - fill: {label: Member}
        value: Dario
      - fill: {label: Date}
        value: 2040-03-01
      - click: {role: button, name: Lend}
      - expect: {role: row, has_text: Sander, within: *loans}
      - fill: {label: Member}
        value: Delia
      - click: {role: button, name: Reserve}
      - expect: {role: row, has_text: Sander, within: *items}
        contains: Delia
      - fill: {label: Member}
        value: Dario
      - click: {role: button, name: Return}
      - expect: {role: row, has_text: Sander, within: *loans}
        contains: Delia

  - name: lends several copies of an item
    stage: feature
    update: 4
    command: python3 $TESTS/check.py copies
    isolated: true

  - name: lends two copies on the page
    stage: feature
    update: 4
    check: >-
      Add members "Elena" and "Emil", and a tool "Wrench". Lend it to Elena, and then add a copy: the page shows
      that it has 2 copies, with 1 on the shelf. Lend it to Emil too: none is on the shelf. Use 1 March 2040 for
      every date. Ignore other members and items.
    script:
      - expect: {role: button, name: Add copy}
      - fill: {label: New member}
        value: Elena
      - click: {role: button, name: Add member}
      - expect: {role: row, has_text: Elena, within: *members}
      - fill: {label: New member}
        value: Emil
      - click: {role: button, name: Add member}
      - expect: {role: row, has_text: Emil, within: *members}
      - fill: {label: New item}
        value: Wrench
      - click: {role: button, name: Add item}
      - expect: {role: row, has_text: Wrench, within: *items}
      - fill: {label: Item}
        value: Wrench
      - fill: {label: Member}
        value: Elena
      - fill: {label: Date}
        value: 2040-03-01
      - click: {role: button, name: Lend}
      - expect: {role: row, has_text: Wrench, within: *items}
        contains: 0 of 1
      - click: {role: button, name: Add copy}
      - expect: {role: row, has_text: Wrench, within: *items}
        contains: 1 of 2
      - fill: {label: Member}
        value: Emil
      - click: {role: button, name: Lend}
      - expect: {role: row, has_text: Wrench, within: *items}
        contains: 0 of 2
