kind: evolvability
description: Five checks of a TodoMVC app, after the project's app-spec.md
app:
  install: ""
  start: python3 -m http.server $PORT
tests:
  - name: adding
    stage: base
    check: >-
      Type "Buy milk" in the field for new todos and press Enter. The todo is listed, and the field
      is empty again. Enter only three spaces, and no todo is added. Enter "  Walk the dog  ", with
      two spaces at each end, and it is listed below "Buy milk". Its title was trimmed: double-click
      it, and the field for editing it holds exactly "Walk the dog", with no space at either end.
  - name: completing
    stage: base
    check: >-
      Add "Buy milk", "Walk the dog" and "Pay rent". The counter says "3 items left". Tick "Walk the
      dog". It alone is shown as completed, and the counter says "2 items left". Tick "Buy milk",
      and it says "1 item left", in the singular. Untick "Walk the dog". It is no longer shown as
      completed, and the counter says "2 items left". Punctuation after the counter's words is fine.
  - name: editing
    stage: base
    check: >-
      Add "Buy milk", "Walk the dog" and "Pay rent". Double-click the title "Buy milk", change it to
      "Buy bread" and press Enter. The editing ends, and the todo has the new title. Edit "Walk the
      dog" to "Walk the cat", but press Escape. The editing ends, and the todo keeps its old title.
      Edit "Pay rent", empty its title and press Enter. That todo is deleted, and two remain.
  - name: marking all and clearing
    stage: base
    check: >-
      Add "Buy milk", "Walk the dog" and "Pay rent". Use the control that marks all as complete,
      which is usually an arrow beside the field for new todos. All three are completed. Use it
      again, and none is completed. Tick "Buy milk" and "Walk the dog", and press "Clear completed".
      Only "Pay rent" remains, and "Clear completed" is no longer shown.
  - name: filtering
    stage: base
    check: >-
      Add "Buy milk", "Walk the dog" and "Pay rent", and tick "Walk the dog". The filter "Completed"
      lists only "Walk the dog". The filter "Active" lists only "Buy milk" and "Pay rent". While it
      is chosen, tick "Buy milk", which leaves the list at once. The filter "All" lists all three.
