- name: unpack/any-number-of-names
  plan: |
    each [name, _, _, qty] in [["tea", 0, 0, 2], ["jam", 0, 0, 3]] -> lines { yield "${qty} ${name}" }
    for [only] in [[1], [2]] -> singles { yield only }
    parallel each [a, b] in zip([1, 2], [10, 20]) -> sums { yield a + b }
    set turned = {v: k for [k, v] in entries({a: "x"})}
    set none = [a for [a, b] in []]
  expect: {status: completed, values: {lines: [2 tea, 3 jam], singles: [1, 2], sums: [11, 22], turned: {x: a}, none: []}}

- name: unpack/another-length-fails-before-the-first-turn
  plan: |
    src -> rows
    each [a, b] in rows { log a=a }
  tools: {src: {replies: [{returns: [[1, 2], [1, 2, 3]]}]}, log: {}}
  expect: {status: failed, lines: [2], calls: {log: 0}, mentions: [item 1, a list of 3]}

- name: unpack/text-is-no-pair
  plan: |
    src -> rows
    set xs = [a for [a, b] in rows]
  tools: {src: {replies: [{returns: [ab]}]}, log: {}}
  expect: {status: failed, mentions: [the text]}

- name: unpack/object-needs-entries
  plan: |
    src -> o
    each [k, v] in o { log k=k }
  tools: {src: {replies: [{returns: {a: 1}}]}, log: {}}
  expect: {status: failed, mentions: [entries]}

- name: unpack/written-length-is-checked
  plan: |
    each [a, b] in zip([1], [2], [3]) { print a }
  expect: {status: invalid, mentions: [2 names]}

- name: unpack/zip-keeps-each-shape
  plan: |
    each [a, b] in zip([{x: 1}], [{y: 2}]) { print a.y }
  expect: {status: invalid, mentions: [no field 'y']}

- name: unpack/three-names-need-brackets
  plan: |
    for a, b, c in [[1, 2, 3]] { print a }
  expect: {status: invalid, mentions: ["[a, b, c]"]}

- name: unpack/names-differ
  plan: |
    each [a, a] in [[1, 2]] { print a }
  expect: {status: invalid, mentions: [must differ]}

- name: unpack/two-names-over-pairs
  plan: |
    src -> rows
    set xs = [qty for name, qty in rows]
  tools: {src: {replies: [{returns: [[tea, 2]]}]}, log: {}}
  expect: {status: failed, mentions: ["each [name, qty]", "each (name, i)"]}

- name: unpack/two-names-over-written-pairs
  plan: |
    each (a, b) in [[1, 2], [3, 4]] { print a }
  expect: {status: invalid, mentions: ["each [a, b]"]}

- name: unpack/two-names-stay-for-an-index
  plan: |
    each (pair, row_i) in [[1, 2]] -> named { yield row_i }
    each (row, place) in [[1, 2], [3]] -> mixed { yield place }
  expect: {status: completed, values: {named: [0], mixed: [0, 1]}}

- name: one/of-none
  plan: |
    src -> xs
    set x = one(xs)
  tools: {src: {replies: [{returns: []}]}, log: {}}
  expect: {status: failed, lines: [2], mentions: [is empty]}

- name: one/of-several
  plan: |
    set x = one(n for n in range(3))
  expect: {status: failed, mentions: [has 3]}

- name: first/needs-a-list
  plan: |
    src -> xs
    set x = first(xs)
  tools: {src: {replies: [{returns: text}]}, log: {}}
  expect: {status: failed, mentions: [needs a list]}

- name: type/of-data
  plan: |
    src -> o
    set kinds = [type(o.n), type(o.absent), type(1 / 3), type(0.1 + 0.2)]
  tools: {src: {replies: [{returns: {n: "1"}}]}, log: {}}
  expect: {status: completed, values: {kinds: [text, "null", number, number]}}

- name: fail/code-is-passed-on
  plan: |
    step id="a" onError="continue" { fail "late" code=409 }
    step id="b" onError="continue" { fail a.error.message, code=a.error.code }
  expect: {status: completed, values: {b.error.code: 409, b.error.message: late}}

- name: fail/has-no-other-option
  plan: |
    fail "late" cod=1
  expect: {status: invalid, mentions: [no option 'cod']}

- name: retry-on/other-codes-go-to-the-ending
  plan: |
    set tries = 0
    step id="s" onError="retry=5,continue" retryOn=["429", "timeout"] {
      set tries += 1
      if tries == 1 { fail "wait" code=429 }
      if tries == 2 { fail "slow" code="timeout" }
      fail "no code"
    }
  expect: {status: completed, values: {tries: 3, s.error.message: no code}}

- name: retry-on/takes-codes
  plan: |
    step id="s" onError="retry=1" retryOn=[[429]] { print 1 }
  expect: {status: failed, mentions: [retryOn takes]}

- name: parallel-errors/in-the-order-of-the-items
  plan: |
    parallel each (n, i) in [20, 0, 1] errors=bad -> good {
      sleep ms=n
      if n != 1 { fail "no ${n}" code=i }
      yield n
    }
    parallel each [a, b] in [[1, 0], [1, 1]] errors=pairs { set q = a / b }
    parallel each n in [] errors=none { fail "never" }
    set seen = [[f.item, f.index, f.error.message, f.error.code] for f in bad + pairs]
  expect:
    status: completed
    values: {good: [1], none: [], seen: [[20, 0, no 20, 0], [0, 1, no 0, 1], [[1, 0], 0, division by zero, null]]}

- name: parallel-errors/takes-a-name
  plan: |
    parallel each n in [1] errors=true { print n }
  expect: {status: invalid, mentions: [errors=failed]}

- name: parallel-errors/cannot-stop-at-an-error
  plan: |
    parallel each n in [1] errors=bad ignoreErrors=false { print n }
  expect: {status: invalid}
