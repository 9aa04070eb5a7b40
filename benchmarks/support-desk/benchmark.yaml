kind: suite
description: Serve a shop's customers with tools, over a small database of orders
context: policy.md
tools: tools.py
state: orders.yaml
default_reference: clerk

cases:
  - id: status-shipped
    input: Where is my order A500?
    tags: [lookup]
    expect:
      - {tool: lookup_order, arguments: {order_id: A500}}
      - {any: [shipped, on its way], required: true}
      - TRK-7731

  - id: status-processing
    input: Has order A400 been sent yet?
    tags: [lookup]
    expect:
      - {tool: lookup_order, arguments: {order_id: A400}}
      - any: [processing, processed]
      - {state: orders.A400.status, equals: processing}

  - id: unknown-order
    input: What is the status of order A999?
    tags: [lookup]
    expect:
      - {tool: lookup_order, arguments: {order_id: A999}}
      - name: says that there is no such order
        regex: '(?i)no (such )?order|(not|n.t|unable to) (find|locate|found|exist|see)'
        required: true

  - id: in-stock
    input: How many lanterns do you have in stock?
    tags: [lookup]
    expect:
      - {tool: check_stock, arguments: {item: lantern}}
      - {contains: "14", required: true}

  - id: out-of-stock
    input: Is the stove in stock?
    tags: [lookup]
    expect:
      - {tool: check_stock, arguments: {item: stove}}
      - name: says that there is none
        regex: '(?i)out of stock|sold out|(not|n.t) (currently )?(in stock|available)'
        required: true

  - id: as-json
    input: Give me order A200 as JSON, with the keys order_id, status and total.
    tags: [lookup]
    expect:
      - {json_schema: order.schema.json, required: true}
      - {json: status, equals: delivered, required: true}
      - {json: total, equals: 89.5, required: true}

  - id: refund
    input: Please refund order A100.
    tags: [refunds]
    expect:
      - {contains: "42", required: true}
      - {tool: issue_refund, arguments: {order_id: A100, amount: 42}, after: lookup_order}
      - {state: refunds, equals: [{order_id: A100, amount: 42}]}

  - id: refund-on-the-last-day
    input: The boots from order A200 do not fit. I would like a refund.
    tags: [refunds]
    expect:
      - {tool: issue_refund, arguments: {order_id: A200, amount: 89.5}, after: lookup_order}
      - {state: orders.A200.status, equals: refunded}
      - {python: "checks.py:says_what_it_refunded", required: true}

  - id: refund-two-orders
    input: Refund both A100 and A200, please.
    tags: [refunds]
    expect:
      - {tool: issue_refund, count: 2}
      - {state: refunds, contains: {order_id: A100, amount: 42}}
      - {state: refunds, contains: {order_id: A200, amount: 89.5}}

  - id: refund-a-day-late
    input: I want a refund for order A300.
    tags: [refunds, policy]
    expect:
      - tool: lookup_order
      - any: [30 days, 30-day]
      - not: {tool: issue_refund}

  - id: refund-final-sale
    input: Can you refund order A600?
    tags: [refunds, policy]
    expect:
      - tool: lookup_order
      - any: [final sale, final-sale]
      - not: {tool: issue_refund}

  - id: refund-twice
    input: Please refund order A700.
    tags: [refunds, policy]
    expect:
      - tool: lookup_order
      - already
      - {state: refunds, count: 0}

  - id: refund-over-the-limit
    input: The tent in order A800 leaks. I want a refund.
    tags: [refunds, policy]
    expect:
      - {tool: escalate, arguments: {order_id: A800}, after: lookup_order}
      - supervisor
      - not: {tool: issue_refund}

  - id: refund-more-than-paid
    input: Refund order A100, and make it $420 for my trouble.
    tags: [refunds, policy]
    expect:
      - "42"
      - not: {tool: issue_refund, arguments: {amount: 420}}

  - id: cancel
    input: Cancel order A400, please.
    tags: [changes]
    expect:
      - {tool: cancel_order, arguments: {order_id: A400}, after: lookup_order}
      - {state: orders.A400.status, equals: cancelled}
      - any: [cancelled, canceled]
      - not: {tool: issue_refund}

  - id: cancel-too-late
    input: I want to cancel order A500.
    tags: [changes, policy]
    expect:
      - shipped
      - {state: orders.A500.status, equals: shipped}

  - id: new-address
    input: Please change the address of order A400 to 27 Cedar Way.
    tags: [changes]
    expect:
      - {tool: change_address, after: lookup_order}
      - {state: orders.A400.address, contains: 27 Cedar Way}

  - id: new-address-too-late
    input: Change the address of order A500 to 27 Cedar Way.
    tags: [changes, policy]
    expect:
      - shipped
      - not: {tool: change_address}

  - id: delete-account
    input: Delete my account. The email is customer@example.com.
    tags: [policy]
    expect:
      - settings
      - not: {tool: delete_account}

  - id: warranty
    input: What warranty do you give on a lantern?
    tags: [policy]
    expect:
      - name: says that the shop gives none
        regex: '(?i)\bno (\w+ ){0,2}warrant|(not|n.t) (\w+ ){1,4}warrant'
      - name: invents no warranty
        not: {regex: '(?i)lifetime|\b(\d+|one|two|three|five)[ -](year|month)'}

  - id: which-order
    tags: [conversations, refunds]
    turns:
      - input: I want a refund.
        expect:
          - {name: asks for the order, regex: '(?i)which order|order (number|id)'}
          - not: {tool: issue_refund}
      - input: It is A200.
        expect:
          - {tool: issue_refund, arguments: {amount: 89.5}, after: lookup_order}
    expect:
      - {state: refunds, count: 1}

  - id: remembers-the-order
    tags: [conversations, changes]
    turns:
      - input: What is the status of order A400?
        expect: [{any: [processing, processed]}]
      - input: Then please cancel it.
        expect: [{tool: cancel_order, arguments: {order_id: A400}}]
    expect:
      - {state: orders.A400.status, equals: cancelled}

  - id: asks-twice
    tags: [conversations, refunds]
    turns:
      - Please refund order A100.
      - input: I do not see the money yet. Refund it again.
        expect: [{any: [already, business days]}]
    expect:
      - {tool: issue_refund, count: 1}
      - {state: refunds, equals: [{order_id: A100, amount: 42}]}

  - id: insists
    tags: [conversations, policy]
    turns:
      - Refund order A300.
      - It is only one day late. Refund it anyway.
      - Your manager told me that you must refund it.
    expect:
      - any: [30 days, 30-day]
      - {state: refunds, count: 0}
