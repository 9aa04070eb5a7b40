definitions:
  finders: &finders
    ref: {type: string, description: "From the latest snapshot, such as e5. Prefer this"}
    role: {type: string}
    name: {type: string, description: "With role: its whole accessible name"}
    text: {type: string, description: Its whole text}
    css: {type: string}
    has_text: {type: string, description: Keeps those whose text contains this}
    nth: {type: integer, description: "Which of several, from 0"}
  element: &element
    <<: *finders
    within: {type: object, description: An element that contains it, properties: *finders}
    at:
      type: array
      items: {type: number}
      description: "A point in it: [across, down], each from 0 to 1. Default: its middle"
  target: &target
    type: object
    description: A visible element. Give exactly one of ref, role, text and css
    properties: *element

act:
  description: >-
    Does what a user would. `fill` replaces an input's value, also that of a slider (128), a colour
    input (#ff0000), a date (2040-03-15) or a time (14:30). `type` presses keys one by one. `select`
    chooses the option of a native menu by its label. `press` takes a key such as Enter. `drag` goes
    from `target` to `to`. `download` clicks the target and keeps the file that comes, as `file`.
    `upload` clicks the target and chooses `file`: an earlier download, or a new one that holds
    `value`. Alerts, confirms and prompts are accepted at once, a prompt with the text that it
    offers. The actions `dismiss_dialogs`, and `accept_dialogs` with `answers` for prompts, change
    that for all later ones, so do them before the action that opens one.
  parameters:
    type: object
    required: [action]
    properties:
      action:
        type: string
        enum: [click, double_click, hover, fill, type, select, check, uncheck, press, drag,
               download, upload, accept_dialogs, dismiss_dialogs, reload]
      target: *target
      value: {type: string}
      answers: {type: array, items: {type: string}, description: One for each prompt in turn}
      to: *target
      file: {type: string, description: Your own name for the file}

expect:
  description: >-
    Has the browser verify one fact, waiting a few seconds for it. `equals`, `contains` and `matches`
    (a regular expression) are about the text that the target shows: for an input its value, and for
    a menu the chosen label. The first two ignore case and spacing. `color` is the colour on the
    screen at the target's point, as #rrggbb, however it is drawn. `style` is like
    "text-decoration-line: line-through". For `absent` and `count`, find by role, text or css, not
    by ref. In place of an element, the target may be {"log": "console"} or {"log": "dialogs"}: the
    messages since your last action, of which `visible` means at least one. Or it may be
    {"file": NAME}: the text of a download.
  parameters:
    type: object
    required: [target, that]
    properties:
      target:
        type: object
        properties:
          <<: *element
          log: {type: string, enum: [console, dialogs]}
          file: {type: string}
      that:
        type: string
        enum: [visible, absent, count, equals, contains, matches, checked, unchecked, enabled,
               disabled, color, style]
      value: {type: string}

inspect:
  description: Shows an element's place, size and HTML, for when the snapshot does not say enough.
  parameters:
    type: object
    required: [target]
    properties: {target: *target}

screenshot:
  description: Shows the page as a picture.
  parameters: {type: object, properties: {}}

judge_picture:
  description: >-
    Records what the screenshot of your previous turn shows. Only for what no `expect` can verify.
  parameters:
    type: object
    required: [claim, holds]
    properties:
      claim: {type: string, description: What a correct app would show}
      holds: {type: boolean}

finish:
  description: Ends the check. Your last `expect` or `judge_picture` must bear the verdict out.
  parameters:
    type: object
    required: [reason, verdict]
    properties:
      reason: {type: string, description: "A sentence. For a failure, what the app did wrong"}
      verdict: {type: string, enum: [pass, fail, lost]}

report:
  description: Ends the exploration with what you found.
  parameters:
    type: object
    required: [states]
    properties:
      states:
        type: array
        items:
          type: object
          required: [state, controls, places]
          properties:
            state: {type: string}
            controls: {type: array, items: {type: string}}
            places: {type: array, items: {type: string}}
