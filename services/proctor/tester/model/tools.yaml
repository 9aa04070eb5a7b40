# Every call pays for these definitions. So the system prompt explains a target, once.
definitions:
  finders: &finders
    ref: {type: string}
    role: {type: string}
    name: {type: string}
    text: {type: string}
    css: {type: string}
    has_text: {type: string}
    nth: {type: integer}
  element: &element
    <<: *finders
    within: {type: object, properties: *finders}
    at: &at {type: array, items: {type: number}}

act:
  description: >-
    Does what a user would. `fill` replaces an input's value, also a slider's (128), colour (#ff0000),
    date (2040-03-15) or time (14:30). `type` presses keys one by one. For `select`, `value` is a
    native menu's label, and for `press` a key such as Enter. `download` clicks the target and keeps
    what comes, under your name `file`. `upload` clicks the target and chooses `file`: a download,
    or a new one that holds `value`. Dialogs are accepted as they are. To change that for all later
    ones, first use `dismiss_dialogs`, or `accept_dialogs` with `answers` for the prompts in turn.
  parameters:
    type: object
    required: [action]
    properties:
      action:
        type: string
        enum: [click, double_click, hover, fill, type, select, check, uncheck, press, drag,
               download, upload, accept_dialogs, dismiss_dialogs, reload]
      target: {type: object, properties: *element}
      value: {type: string}
      answers: {type: array, items: {type: string}}
      to: {type: object, description: Where a drag ends, properties: {<<: *finders, at: *at}}
      file: {type: string}

expect:
  description: >-
    Has the browser verify one fact, waiting a few seconds for it. `equals`, `contains` (both ignore
    case and spacing) and `matches` (a regular expression) are about the trimmed text shown: an
    input's value, a menu's chosen label. `value` is an input's exact value, spaces too.
    `color` is #rrggbb on the screen at the target's point, to within
    8 of 255 per channel. `style` is like "text-decoration-line: line-through". `absent` and `count`
    take no ref. The target may also be {"log": "console"} or {"log": "dialogs"}, the messages since
    your last action, or {"file": NAME}, a download's text.
  parameters:
    type: object
    required: [target, that]
    properties:
      target:
        type: object
        properties:
          <<: *element
          log: {type: string}
          file: {type: string}
      that:
        type: string
        enum: [visible, absent, count, equals, contains, matches, value, checked, unchecked,
               enabled, disabled, color, style]
      value: {type: string}
      new: {type: boolean, description: Your last action must also have brought the text up}

inspect:
  description: Shows an element's place, size and HTML.
  parameters:
    type: object
    required: [target]
    properties: {target: {type: object, properties: *finders}}

screenshot:
  description: Shows the page as a picture.
  parameters: {type: object, properties: {}}

judge_picture:
  description: >-
    Records whether your previous turn's screenshot shows what a correct app would. Only for what no
    `expect` can verify.
  parameters:
    type: object
    required: [claim, holds]
    properties:
      claim: {type: string}
      holds: {type: boolean}

finish:
  description: Ends the check. The reason is one sentence.
  parameters:
    type: object
    required: [reason, verdict]
    properties:
      reason: {type: string}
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
