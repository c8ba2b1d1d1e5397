# Calling a module: operations, arguments, and quoted names of variables.

- name: actions/expression-values-end-at-next-name
  plan: |
    set x = 3
    echo a=x + 1 b=x == 3 c="hi" if x > 5 else "lo" d=-x e=not x f=x in [3] g=x - 1 h=x EXISTS i={k: x}->r
  expect:
    status: completed
    values: {r: {a: 4, b: true, c: lo, d: -3, e: false, f: true, g: 2, h: true, i: {k: 3}}}

- name: actions/module-ids-and-quoted-names
  plan: |
    my-tool "X-Id"=7, n=1 -> a
    crm.find q=2 -> b
    stop-server n=3 -> c
    step.run n=4 -> d
  tools:
    my-tool: {}
    crm.find: {}
    stop-server: {}
    step.run: {}
  expect:
    status: completed
    values: {a: {X-Id: 7, n: 1}, b: {q: 2}, c: {n: 3}, d: {n: 4}}

- name: actions/operation-with-params-object
  plan: |
    crm find email="a@example.com" limit=2 -> r
  tools:
    crm:
      input_schema:
        type: object
        properties: {operation: {type: string, enum: [find]}, params: {type: object}}
        required: [operation]
        additionalProperties: false
  expect:
    status: completed
    values: {r: {operation: find, params: {email: a@example.com, limit: 2}}}

- name: actions/numbers-and-text-convert
  plan: |
    src -> row
    book qty=row.qty label=row.id -> a
    book qty="2.5" label=7 -> b
  tools:
    src: {replies: [{when: {}, returns: {qty: '12', id: 40}}]}
    book:
      input_schema:
        type: object
        properties: {qty: {type: number}, label: {type: string}}
        additionalProperties: false
  expect:
    status: completed
    values: {a: {qty: 12, label: '40'}, b: {qty: 2.5, label: '7'}}

- name: actions/null-field-and-default-may-be-passed
  plan: |
    src -> u
    log phone=u.phone fax=u.fax ?? "none" -> r
  tools:
    src: {replies: [{when: {}, returns: {phone: null}}]}
    log: {}
  expect:
    status: completed
    values: {r: {phone: null, fax: none}}

- name: actions/missing-field-as-argument
  plan: |
    src -> user
    log to=user.emial
  tools:
    src: {replies: [{when: {}, returns: {email: a@example.com}}]}
    log: {}
  expect:
    status: failed
    calls: {log: 0}
    lines: [2]
    mentions: [emial, email]

- name: actions/missing-field-inside-a-literal
  plan: |
    src -> u
    log body={to: u.emial}
  tools:
    src: {replies: [{when: {}, returns: {email: a@example.com}}]}
    log: {}
  expect:
    status: failed
    calls: {log: 0}
    lines: [2]
    mentions: [emial, email]

- name: actions/null-leaves-an-optional-out
  plan: |
    set cursor = null
    page cursor=cursor size=2 -> r
  tools:
    page: {input_schema: {type: object, properties: {cursor: {type: string}, size: {type: integer}}}}
  expect:
    status: completed
    values: {r: {size: 2}}

- name: options/bare-word-equals-op
  recorded: true
  plan: |
    step id="forms" {
      math sub a=9 b=4 -> short
      math op="sub" a=9 b=4 -> long
    }
  expect:
    status: completed
    values: {short: 5, long: 5}

- name: options/first-option-becomes-op
  recorded: true
  plan: |
    step id="forms" {
      echo refresh -> one
      echo publish AND notify target="blog" -> many
    }
  expect:
    status: completed
    values: {one.op: refresh, many.op: publish, many.target: blog}

- name: quoted/list-parameter-means-the-variable
  plan: |
    set rows = [1, 2]
    save items="rows" -> r
  tools:
    save:
      input_schema:
        type: object
        properties:
          items: {type: array}
          label: {type: string}
          n: {type: number}
          any: {anyOf: [{type: string}, {type: array}]}
        additionalProperties: false
  expect:
    status: completed
    values: {r: {items: [1, 2]}}

- name: quoted/path-into-a-variable
  plan: |
    set o = {xs: [4, 5]}
    save items="o.xs" n="o.xs.1" -> r
  tools:
    save:
      input_schema:
        type: object
        properties:
          items: {type: array}
          label: {type: string}
          n: {type: number}
          any: {anyOf: [{type: string}, {type: array}]}
        additionalProperties: false
  expect:
    status: completed
    values: {r: {items: [4, 5], n: 5}}

- name: quoted/undeclared-parameter
  plan: |
    set rows = [1]
    log v="rows"
  tools:
    log: {}
  expect:
    status: invalid
    calls: {log: 0}
    lines: [2]
    mentions: [("rows")]

- name: quoted/parameter-takes-both
  plan: |
    set rows = [1]
    save any="rows"
  tools:
    save:
      input_schema:
        type: object
        properties:
          items: {type: array}
          label: {type: string}
          n: {type: number}
          any: {anyOf: [{type: string}, {type: array}]}
        additionalProperties: false
  expect:
    status: invalid
    lines: [2]
    mentions: [("rows")]

- name: quoted/parentheses-and-literals-mean-text
  plan: |
    set rows = [1]
    log a=("rows") b=rows c=["rows"] d={k: "rows"} -> r
  tools:
    log: {}
  expect:
    status: completed
    values: {r: {a: rows, b: [1], c: [rows], d: {k: rows}}}

- name: quoted/variable-set-only-later
  plan: |
    log v="rows" -> r
    set rows = [1]
  tools:
    log: {}
  expect:
    status: completed
    values: {r.v: rows}

- name: quoted/inject-option
  plan: |
    set rows = [1]
    set user = {name: "Ada"}
    log a="rows" b="other" -> r
    save label="user.name" -> s
  options: {inject_quoted: true}
  tools:
    log: {}
    save:
      input_schema:
        type: object
        properties:
          items: {type: array}
          label: {type: string}
          n: {type: number}
          any: {anyOf: [{type: string}, {type: array}]}
        additionalProperties: false
  expect:
    status: completed
    values: {r: {a: [1], b: other}, s: {label: Ada}}
