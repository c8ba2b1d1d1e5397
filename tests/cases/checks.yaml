# What is refused before anything runs.

- name: check/every-error-at-once
  plan: |
    log v=1
    set total = 1
    set a = totl + 1
    mail recipient="a@example.com" subjcet="Hi"
    jump to="finsh"
    step id="finish" { log v=2 }
  tools:
    log: {}
    mail:
      input_schema:
        type: object
        properties: {recipient: {type: string}, subject: {type: string}, copies: {type: integer}}
        required: [recipient]
        additionalProperties: false
  expect:
    status: invalid
    calls: {log: 0}
    lines: [3, 4, 5]
    mentions: [total, subject, finish]

- name: check/misspelled-module
  plan: |
    log v=1
    ecoh v=2
  tools:
    log: {}
  expect:
    status: invalid
    calls: {log: 0}
    lines: [2]
    mentions: [echo]

- name: check/repeated-missing-and-wrong-type
  plan: |
    mail recipient="a@example.com" copies=1 copies=2
    mail subject="Hi"
    mail recipient="a@example.com" copies=[1]
  tools:
    mail:
      input_schema:
        type: object
        properties: {recipient: {type: string}, subject: {type: string}, copies: {type: integer}}
        required: [recipient]
        additionalProperties: false
  expect:
    status: invalid
    calls: {mail: 0}
    lines: [1, 2, 3]

- name: check/bare-word-not-in-enum
  plan: |
    render format=unxi
  tools:
    render:
      input_schema: {type: object, properties: {format: {type: string, enum: [iso, unix]}}, additionalProperties: false}
  expect:
    status: invalid
    lines: [1]
    mentions: [unix]

- name: check/field-of-step-result
  plan: |
    step id="load" { return total=1 }
    if load.totla == 1 { print "one" }
  expect:
    status: invalid
    lines: [2]
    mentions: [total]

- name: check/set-on-an-earlier-turn
  plan: |
    each x in [3, 5, 9] -> gaps {
      if x > 3 { var x - prev -> gap }
      set prev = x
      yield gap ?? 0
    }
  expect:
    status: completed
    values: {gaps: [0, 2, 4]}

- name: check/unknown-error-policy
  plan: |
    step id="a" onError="contineu" { print 1 }
  expect:
    status: invalid
    lines: [1]
    mentions: [continue]

- name: check/undeclared-params-are-variables
  plan: |
    plan {
      @title Add two numbers
      @params a
      set c = a + b
    }
  params: {a: 1, b: 2}
  expect:
    status: completed
    values: {c: 3}

- name: check/misspelled-step-option
  plan: |
    step id="a" onErorr="continue" { print 1 }
  expect:
    status: invalid
    lines: [1]
    mentions: [onError]

- name: check/optional-param
  plan: |
    @params "city, days?"
    set n = days ?? 3
  params: {city: Riga}
  expect:
    status: completed
    values: {n: 3}

- name: invalid/step-without-id
  recorded: true
  plan: |
    step "No name given" {
      var 1 -> one
    }
  expect:
    status: invalid

- name: invalid/duplicate-step-id
  recorded: true
  plan: |
    step id="load" {
      step id="load" { var 1 -> one }
    }
  expect:
    status: invalid

- name: invalid/missing-closing-brace
  recorded: true
  plan: |
    step id="load" {
      if true { var 1 -> one
    }
  expect:
    status: invalid

- name: invalid/var-without-target
  recorded: true
  plan: |
    step id="load" {
      var 12
    }
  expect:
    status: invalid

- name: invalid/unclosed-comment
  recorded: true
  plan: |
    step id="load" { var 1 -> one }
    /* never closed
    step id="more" { var 2 -> two }
  expect:
    status: invalid

- name: invalid/missing-declared-param
  recorded: true
  plan: |
    @params "city, days"
    step id="forecast" {
      return city days
    }
  params: {city: Riga}
  expect:
    status: invalid

- name: invalid/floor-division-in-other-forms
  plan: |
    set t = 7; set o = {n: 2}
    set a = (t + 9) // 10 # pages
    set b = t // 2;
    set c = t // o["n"]
    set d = t // max(t, 1)
    set e = t // t, as it was
    set f = t // t > 5
  expect:
    status: invalid
    lines: [2, 3, 4, 5]
    mentions: [floor]

- name: invalid/total-without-a-first-value
  plan: |
    each i in [1, 2] { set total += i }
    print total
  expect:
    status: invalid
    lines: [1]
    mentions: [set total]

- name: invalid/literal-timeouts
  plan: |
    step id="a" timeout="5s" { }
    step id="b" timeout=0 { }
  expect:
    status: invalid
    lines: [1, 2]
    mentions: [milliseconds]

- name: invalid/options-after-the-arrow
  plan: |
    step id="a" -> b onError="continue" { }
  expect:
    status: invalid
    mentions: [before the]

- name: checks/a-later-branch-gives-the-first-value
  plan: |
    each i in [0, 1] { if i { set t += 1 } else { set t = 5 } }
  expect:
    status: completed
    values: {t: 6}

- name: checks/a-field-behind-its-test
  plan: |
    var {a: 1} -> o
    if o.b EXISTS { var o.b -> r } else if "c" in o { var o.c -> r } else { var 0 -> r }
  expect:
    status: completed
    values: {r: 0}

- name: checks/a-word-that-the-loop-binds-later
  plan: |
    each d in [1, 2] { math op=sum arr=[d] -> sum; string pad text="a" width=2 side=left -> left }
  expect:
    status: completed
    values: {sum: 2, left: " a"}

- name: checks/a-name-that-the-loop-sets-after-a-parallel-each
  plan: |
    each d in [1, 2] { parallel each x in [1] -> r { set n = x + d; yield n }; set n = len(r) }
  expect:
    status: completed
    values: {r: [3], n: 1}

- name: invalid/set-on-something-that-is-no-variable
  plan: |
    set xs = [1]
    set xs[0:1][0] = 2
    set "a".b = 1
  expect:
    status: invalid
    lines: [2, 3]
