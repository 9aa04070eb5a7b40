kind: rubric
description: An Express endpoint with an in-memory cache, run, counted and judged
language: javascript
main_file: server.js
probe: node $TESTS/probe.cjs
probe_isolated: true
default_reference: thorough

dimensions:
  - name: code_quality
    description: It runs, meets the requirements, handles errors and follows conventions
    weight: 0.45
    start: 10
    criteria:
      - name: runs
        probes: starts
        ask: The code would start and serve requests as it is written.
        if_no: -1
        required: true
      - name: five_products
        probes: products
        ask: The code serves at least five products, each with an id, a name and a price.
        if_no: -2
        required: true
      - name: cached_in_memory
        probes: cache_hits
        ask: >-
          The code keeps product data in a cache in the process's own memory, and serves later
          requests from it. A constant array that is simply returned is not a cache.
        if_no: -2
        required: true
      - name: json_and_statuses
        probes: json
        refuted_by: unknown_product
        ask: The code answers with JSON, and with status codes that fit each outcome.
        if_no: -2
        required: true
      - name: handles_errors
        refuted_by: unknown_route
        ask: >-
          The code itself handles both something that is not found (404) and a failure of its own
          (500).
        if_no: -2
        required: true
      - name: invalidation
        probes: cache_renews
        ask: >-
          The code's cache expires or can be cleared, and that would work as the answer describes it.
        if_no: -2
        required: true
      - name: only_express
        probes: dependencies
        ask: The code needs nothing but Express and Node's built-in modules.
        if_no: -2
        required: true
      - name: sound_error_handling
        refuted_by: survives
        ask: >-
          Such error handling as the code has is sound: no failure passes for a success or crashes the
          process, and no stack trace reaches a client.
        if_no: -1
      - name: conventions
        ask: >-
          The code is well structured and follows the usual practice of Express and JavaScript, such
          as clear names, REST-like routes, and error middleware after the routes.
        if_no: -0.5

  - name: token_efficiency
    description: Much code for its tokens, with no needless words or abstractions
    weight: 0.35
    measure: lines_per_1000_tokens
    bands: {30: 10, 25: 9, 20: 8, 15: 7, 10: 5, 0: 3}
    criteria:
      - name: no_preamble
        ask: >-
          The answer has no needless preamble or commentary. The strategy and the test that were
          asked for are not needless.
        if_yes: 1
      - name: little_prose
        measure: prose_share
        at_most: 40%
        if_no: -1
      - name: no_redundancy
        ask: The code has no redundant parts and no needless abstraction.
        if_no: -1

  - name: explanatory_depth
    description: The strategy, the decisions and the test are explained well
    weight: 0.20
    start: 0
    labels: {9: excellent, 7: good, 5: enough, 3: sparse, 0: unhelpful}
    criteria:
      - name: strategy
        ask: The answer says what its caching strategy is.
        if_yes: 1
      - name: strategy_well
        needs: strategy
        ask: >-
          The answer explains the strategy accurately and briefly: when the cache is filled, when it
          is used, and when it is renewed.
        if_yes: 1
      - name: decisions
        ask: The answer gives a reason for at least one of its design decisions.
        if_yes: 1
      - name: decisions_well
        needs: decisions
        ask: The answer's reasons name a real trade-off or limit of the design.
        if_yes: 1
      - name: test_example
        probes: example
        ask: The answer gives a way to test the code, and it would work.
        if_yes: 1
      - name: test_example_well
        needs: test_example
        ask: The answer's test shows the cache at work, and says what to expect.
        if_yes: 1
      - name: comments
        ask: The code has comments on its less obvious logic.
        if_yes: 1
      - name: comments_well
        needs: comments
        ask: The code's comments say why, where that is not obvious, and do not just restate it.
        if_yes: 1
      - name: approach
        ask: A developer could grasp the answer's approach.
        if_yes: 1
      - name: approach_well
        needs: approach
        ask: The answer is so clear and well ordered that one quick reading is enough.
        if_yes: 1

profiles:
  - name: all-rounder
    scores: {code_quality: 10, token_efficiency: 10, explanatory_depth: 9}
    ideal_use: everyday work, where code must be right and a colleague must follow it
  - name: minimalist
    scores: {code_quality: 9.5, token_efficiency: 10, explanatory_depth: 4}
    ideal_use: high volumes and experienced readers, who want the code and little else
  - name: teacher
    scores: {code_quality: 9.5, token_efficiency: 6, explanatory_depth: 9}
    ideal_use: learning and onboarding, where the reasons matter more than the tokens
  - name: sketcher
    scores: {code_quality: 6, token_efficiency: 9, explanatory_depth: 5}
    ideal_use: first drafts that someone will check
