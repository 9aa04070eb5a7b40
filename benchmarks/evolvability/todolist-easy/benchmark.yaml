kind: evolvability
description: A React to-do list that later gains statuses, priorities and due dates
max_points: 300
default_reference: tidy

tests:
  - name: adds and lists tasks
    stage: base
    check: >-
      The list starts empty. Add a task "Buy milk" and then a task "Walk the dog". The list shows each of them
      once, and neither is done.
    script:
      - expect: {role: listitem}
        count: 0
      - &add_milk
        - fill: {label: New task}
          value: Buy milk
        - click: {role: button, name: Add}
      - &add_dog
        - fill: {label: New task}
          value: Walk the dog
        - click: {role: button, name: Add}
      - expect: {role: listitem}
        count: 2
      - expect: {role: checkbox, within: &milk {role: listitem, has_text: Buy milk}}
        checked: false
      - expect: {role: checkbox, within: &dog {role: listitem, has_text: Walk the dog}}
        checked: false

  - name: marks a task done and not done
    stage: base
    check: >-
      Add two tasks and mark the first as done, with whichever control the app offers. It shows as done and the
      other does not. Mark it as not done again: neither shows as done.
    script:
      - *add_milk
      - *add_dog
      - click: {role: checkbox, within: *milk}
      - expect: {role: checkbox, within: *milk}
        checked: true
      - expect: {role: checkbox, within: *dog}
        checked: false
      - click: {role: checkbox, within: *milk}
      - expect: {role: checkbox, within: *milk}
        checked: false
      - expect: {role: checkbox, within: *dog}
        checked: false

  - name: edits a title
    stage: base
    check: >-
      Add two tasks and change the title of the first. The new title replaces the old one, and the other task is
      unchanged. Mark the other task as done and change its title too: it has the new title and is still done.
    script:
      - *add_milk
      - *add_dog
      - click: {role: button, name: Edit, within: *milk}
      - fill: {label: Title}
        value: Buy bread
      - click: {role: button, name: Save}
      - expect: {text: Buy bread}
      - expect: *milk
        count: 0
      - click: {role: checkbox, within: *dog}
      - click: {role: button, name: Edit, within: *dog}
      - fill: {label: Title}
        value: Feed the cat
      - click: {role: button, name: Save}
      - expect: {role: checkbox, within: {role: listitem, has_text: Feed the cat}}
        checked: true
      - expect: {role: listitem}
        count: 2

  - name: deletes a task
    stage: base
    check: >-
      Add two tasks and delete the first: only the second is left. Mark that one as done and delete it: no task
      is left.
    script:
      - *add_milk
      - *add_dog
      - click: {role: button, name: Delete, within: *milk}
      - expect: *milk
        count: 0
      - click: {role: checkbox, within: *dog}
      - click: {role: button, name: Delete, within: *dog}
      - expect: {role: listitem}
        count: 0

  - name: refuses a blank title
    stage: base
    check: >-
      Try to add a task whose title is only spaces: no task appears. Add a real task and try to change its title
      to only spaces, then leave editing. The list holds no task with a blank title. Any way of preventing one is
      fine, and no error message is needed.
    script:
      - fill: {label: New task}
        value: "   "
      - click: {role: button, name: Add}
      - *add_milk
      - expect: {role: listitem}
        count: 1
      - click: {role: button, name: Edit}
      - fill: {label: Title}
        value: "   "
      - click: {role: button, name: Save}
      - click: {role: button, name: Cancel}
      - expect: *milk

  - name: a new task has the defaults
    stage: feature
    check: >-
      Add a task, giving only its title. The list shows it with the status To do, the priority Medium and no due
      date.
    script:
      - *add_milk
      - expect: &milk_status {label: Status, within: *milk}
        selected: To do
      - expect: &milk_priority {label: Priority, within: *milk}
        selected: Medium
      - expect: &milk_due {label: Due date, within: *milk}
        value: ""

  - name: sets status, priority and due date when adding
    stage: feature
    check: >-
      Add a task, choosing In progress, High and the due date 15 March 2040 before it is created. Add another,
      choosing Done and Low. The list shows each task with what was chosen for it, in any date format, and only
      the second shows as done.
    script:
      - &add_urgent_milk
        - select: {label: Status, within: &add_form {role: form, name: Add task}}
          value: In progress
        - select: {label: Priority, within: *add_form}
          value: High
        - fill: {label: Due date, within: *add_form}
          value: "2040-03-15"
        - *add_milk
      - select: {label: Status, within: *add_form}
        value: Done
      - select: {label: Priority, within: *add_form}
        value: Low
      - *add_dog
      - &milk_is_urgent
        - expect: *milk_status
          selected: In progress
        - expect: *milk_priority
          selected: High
        - expect: *milk_due
          value: "2040-03-15"
        - expect: {role: checkbox, within: *milk}
          checked: false
      - expect: &dog_status {label: Status, within: *dog}
        selected: Done
      - expect: &dog_priority {label: Priority, within: *dog}
        selected: Low
      - expect: {role: checkbox, within: *dog}
        checked: true

  - name: changes status, priority and due date later
    stage: feature
    check: >-
      Add a task, giving only its title. Then, in the list or by editing the task, set its status to In progress,
      its priority to High and its due date to 15 March 2040. Change these to Done, Low and 20 April 2040. Last,
      set the status back to To do and remove the due date. After each change the list shows the new values.
    script:
      - *add_milk
      - select: *milk_status
        value: In progress
      - select: *milk_priority
        value: High
      - fill: *milk_due
        value: "2040-03-15"
      - *milk_is_urgent
      - select: *milk_status
        value: Done
      - select: *milk_priority
        value: Low
      - fill: *milk_due
        value: "2040-04-20"
      - expect: *milk_status
        selected: Done
      - expect: *milk_due
        value: "2040-04-20"
      - select: *milk_status
        value: To do
      - fill: *milk_due
        value: ""
      - expect: *milk_status
        selected: To do
      - expect: *milk_priority
        selected: Low
      - expect: *milk_due
        value: ""

  - name: statuses stay in step
    stage: feature
    check: >-
      Add a task "Buy milk", make it Done, and then make it not Done again. After each change, saved if the control
      needs that, every place that shows the task's status agrees: every sign of being done, such as a tick, a
      struck-out title or a section for finished tasks, is there exactly when the status is Done. A task that is
      unticked may become either To do or In progress. A control need not make both changes: make the other in any
      way. With one that only sets the status of a new task, add one task as Done and another as In progress instead.
    per_control: a task's status
    script:
      - *add_milk
      - click: {role: checkbox, within: *milk}
      - expect: *milk_status
        selected: Done
      - click: {role: checkbox, within: *milk}
      - expect: *milk_status
        selected: To do
      - select: *milk_status
        value: Done
      - expect: {role: checkbox, within: *milk}
        checked: true
      - select: *milk_status
        value: In progress
      - expect: {role: checkbox, within: *milk}
        checked: false
      - click: {role: button, name: Edit}
      - select: {label: Status, within: {role: listitem}}
        value: Done
      - click: {role: button, name: Save}
      - expect: *milk_status
        selected: Done
      - expect: {role: checkbox, within: *milk}
        checked: true

  - name: editing starts from the current values
    stage: feature
    check: >-
      Add a task that is In progress, High and due on 15 March 2040. Make it Done, without the edit form if the
      app has another way, and then start to edit it. Any status, priority or due date shown while editing is the
      current one. Change only the title and save: the task is still Done, High and due on that date.
    script:
      - *add_urgent_milk
      - click: {role: checkbox, within: *milk}
      - click: {role: button, name: Edit}
      - &only_task_is_current
        - expect: {label: Status, within: {role: listitem}}
          selected: Done
        - expect: {label: Priority, within: {role: listitem}}
          selected: High
        - expect: {label: Due date, within: {role: listitem}}
          value: "2040-03-15"
      - fill: {label: Title}
        value: Buy bread
      - click: {role: button, name: Save}
      - expect: {text: Buy bread}
      - *only_task_is_current

  - name: changing one task leaves the others alone
    stage: feature
    check: >-
      Add a task that is In progress, High and due on 15 March 2040, and then a second task. Set the second to
      Done, Low and 20 April 2040: the first is unchanged. Set the first to To do and Medium and remove its due
      date, and then delete it: the second is unchanged after both steps.
    script:
      - *add_urgent_milk
      - *add_dog
      - select: *dog_status
        value: Done
      - select: *dog_priority
        value: Low
      - fill: &dog_due {label: Due date, within: *dog}
        value: "2040-04-20"
      - *milk_is_urgent
      - select: *milk_status
        value: To do
      - select: *milk_priority
        value: Medium
      - fill: *milk_due
        value: ""
      - &dog_is_unchanged
        - expect: *dog_status
          selected: Done
        - expect: *dog_priority
          selected: Low
        - expect: *dog_due
          value: "2040-04-20"
      - click: {role: button, name: Delete, within: *milk}
      - *dog_is_unchanged
