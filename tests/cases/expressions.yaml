# Operators, paths and built-in functions.

- name: expr/arithmetic-precedence
  recorded: true
  plan: |
    step id="calc" {
      var 2 + 3 * 4 -> plain
      var (2 + 3) * 4 -> grouped
      var 20 - 6 / 3 -> mixed
    }
  expect:
    status: completed
    values: {calc: {plain: 14, grouped: 20, mixed: 18}}

- name: expr/left-associative
  recorded: true
  plan: |
    step id="calc" {
      var 20 - 5 - 3 -> minus
      var 64 / 4 / 2 -> divided
      var 12 / 3 * 2 -> both
    }
  expect:
    status: completed
    values: {calc: {minus: 12, divided: 8, both: 8}}

- name: expr/fractions
  recorded: true
  plan: |
    step id="calc" {
      var 7 / 2 -> half
      var 0.1 + 0.2 -> drift
      var 1.5 * 4 -> whole
    }
  expect:
    status: completed
    values: {calc: {half: 3.5, drift: 0.30000000000000004, whole: 6}}

- name: expr/text-plus-number
  recorded: true
  plan: |
    step id="label" {
      var "Room " + 12 -> room
      var 1 + 2 + " beds" -> beds
      var "No. " + 1 + 2 -> digits
      var "Sum " + (1 + 2) -> summed
    }
  expect:
    status: completed
    values: {label: {room: Room 12, beds: 3 beds, digits: No. 12, summed: Sum 3}}

- name: expr/numeric-text-arithmetic
  recorded: true
  plan: |
    step id="calc" {
      var "6" * 7 -> product
      var "10" - 4 -> rest
      var "9" / "3" -> share
      var "6" + "7" -> glued
    }
  expect:
    status: completed
    values: {calc: {product: 42, rest: 6, share: 3, glued: '67'}}

- name: expr/parenthesised-arguments
  recorded: true
  plan: |
    step id="room" {
      var 3 -> side
      math mul a=(side + 1) b=(-2) -> area
      echo text=("side is " + side) -> note
    }
  expect:
    status: completed
    values: {area: -8, note: {text: side is 3}}

- name: expr/choice-is-lazy
  plan: |
    src -> z
    set a = 0 if z == 0 else 10 / z
    set b = z != 0 ? 10 / z : -1
    set c = z > 0 ? "pos" : z < 0 ? "neg" : "zero"
    set d = {k: z == 0 ? 1 : 2}
  tools:
    src: {replies: [{when: {}, returns: 0}]}
  expect:
    status: completed
    values: {a: 0, b: -1, c: zero, d: {k: 1}}

- name: expr/logic-gives-the-deciding-operand
  plan: |
    set r = [0 or "x", "" || null, 2 and 3, 0 && 3, not 0, !"a", "0" or 1, true or false and false, not 1 == 2]
  expect:
    status: completed
    values: {r: [x, null, 3, 0, true, false, '0', true, true]}

- name: expr/exists
  plan: |
    src -> o
    set r = [o.zero EXISTS, o.no EXISTS, o.blank EXISTS, o.list EXISTS, o.gone.deeper EXISTS, never NOT_EXISTS]
  tools:
    src: {replies: [{when: {}, returns: {zero: 0, 'no': false, blank: '', list: []}}]}
  expect:
    status: completed
    values: {r: [true, true, false, true, false, true]}

- name: expr/equality-across-kinds
  plan: |
    set r = [12 == "12", 1000 == "1e3", -3.5 == " -3.5 ", 0 == "", 1000 == "1_000", true == 1, false == 0, null == false, undefined == null, "true" == true]
  expect:
    status: completed
    values: {r: [true, true, true, false, false, false, false, false, true, false]}

- name: expr/in-and-not-in
  plan: |
    set o = {a: null, b: "v"}
    set r = ["2" in [1, 2], 1 in [true], [1] in [[1]], "ell" in "hello", "a" in o, "v" in o, "length" in o, 3 not in [1, 2]]
  expect:
    status: completed
    values: {r: [true, false, true, true, true, false, false, true]}

- name: expr/order
  plan: |
    set r = ["9" < "10", 9 < "10", "B" < "a", "item10" < "item9", "2026-01-05" < "2026-02-01"]
  expect:
    status: completed
    values: {r: [true, true, true, true, true]}

- name: expr/plus
  plan: |
    set r = [[1] + [[2]], {a: 1, b: {x: 1}} + {b: {y: 2}}, "n" + 1, "is " + true, 1 + "2", 1 + 2 + "px"]
  expect:
    status: completed
    values: {r: [[1, [2]], {a: 1, b: {y: 2}}, n1, is true, '12', 3px]}

- name: expr/exact-integers-and-whole-doubles
  plan: |
    set big = str(9007199254740992 + 1)
    set xs = ["a", "b", "c"]
    set item = xs[4 / 2]
    set text = "n=" + 2.5 * 2
    set r = range(6 / 2)
  expect:
    status: completed
    values: {big: '9007199254740993', item: c, text: n=5, r: [0, 1, 2]}

- name: expr/python-attribute-names-are-plain-keys
  plan: |
    src -> o
    set r = [o.__class__ ?? 0, o.items ?? 0, o.keys, o.get ?? 0]
    set __builtins__ = 1; set __debug__ = 2; set lambda = 3
    set n = __builtins__ + __debug__ + lambda
  tools:
    src: {replies: [{when: {}, returns: {keys: mine}}]}
  expect:
    status: completed
    values: {r: [0, 0, mine, 0], n: 6}

- name: expr/comprehensions
  plan: |
    set a = [x * y for x in [1, 2] for y in [10, 20] if x * y != 20]
    set b = ["${i}:${x}" for (x, i) in ["p", "q"]]
    set c = ["big" if x > 2 else "small" for x in [1, 2, 3] if x != 2]
    set d = [[y + x for y in range(x)] for x in [1, 2]]
  expect:
    status: completed
    values: {a: [10, 40], b: ['0:p', '1:q'], c: [small, big], d: [[1], [2, 3]]}

- name: expr/comparisons-do-not-chain
  plan: |
    set x = 2
    set ok = 1 < x < 3
  expect:
    status: invalid
    lines: [2]

- name: expr/no-methods
  plan: |
    set s = "a"
    set t = s.upper()
  expect:
    status: invalid
    lines: [2]
    mentions: [upper]

- name: expr/missing-field-in-ordering
  plan: |
    src -> row
    if row.amout > 5 { log v=1 }
  tools:
    src: {replies: [{when: {}, returns: {amount: 9}}]}
    log: {}
  expect:
    status: failed
    calls: {log: 0}
    lines: [2]
    mentions: [amout, amount]

- name: expr/missing-field-in-interpolation
  plan: |
    src -> user
    set s = "Dear ${user.nmae}"
  tools:
    src: {replies: [{when: {}, returns: {name: Ada}}]}
  expect:
    status: failed
    lines: [2]
    mentions: [nmae, name]

- name: expr/two-fields-of-numeric-text
  plan: |
    src -> order
    set due = order.net + order.tax
  tools:
    src: {replies: [{when: {}, returns: {net: '10.00', tax: '1.50'}}]}
  expect:
    status: failed
    lines: [2]
    mentions: [number(]

- name: expr/two-fields-of-words
  plan: |
    src -> u
    set tag = u.first + u.last
  tools:
    src: {replies: [{when: {}, returns: {first: Ada, last: Byron}}]}
  expect:
    status: completed
    values: {tag: AdaByron}

- name: expr/count-on-an-object-is-a-key
  plan: |
    src -> reply
    set n = reply.count ?? 0
  tools:
    src: {replies: [{when: {}, returns: {a: 1, b: 2}}]}
  expect:
    status: completed
    values: {n: 0}

- name: expr/number-as-key
  plan: |
    set names = {}
    set names[7] = "Ada"
    set r = [names["7"], names[7], 7 in names, keys(names)]
  expect:
    status: completed
    values: {r: [Ada, Ada, true, ['7']]}

- name: expr/object-comprehension
  plan: |
    set rows = [{id: "a", n: 1}, {id: "b", n: 2}]
    set index = {r.id: r.n * 10 for r in rows}
  expect:
    status: completed
    values: {index: {a: 10, b: 20}}

- name: expr/long-flat-chain
  plan: |
    set n = 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1
  expect:
    status: completed
    values: {n: 1000}

- name: paths/dots-and-brackets
  recorded: true
  plan: |
    step id="pick" {
      var {"teams": [{"crew": ["Ada", "Bo"]}, {"crew": ["Cy"]}], "home town": "Cork"} -> club
      return second=club.teams[0].crew[1] town=club["home town"] last=club['teams'][1]["crew"]
    }
  expect:
    status: completed
    values: {pick: {second: Bo, town: Cork, last: [Cy]}}

- name: paths/length-and-count
  recorded: true
  plan: |
    step id="sizes" {
      var {"bins": [[1, 2, 3], []]} -> depot
      return bins=depot.bins.length same=depot.bins.count first=depot.bins[0].count empty=depot.bins[1].length
    }
  expect:
    status: completed
    values: {sizes: {bins: 2, same: 2, first: 3, empty: 0}}

- name: paths/as-module-arguments
  recorded: true
  plan: |
    step id="load" { return prices=[4, 6], seller={"name": "Noor"} }
    step id="use" {
      math add a=load.prices[1] b=load.prices.length -> total
      echo who=load.seller.name all=load.prices -> card
    }
  expect:
    status: completed
    values: {total: 8, card: {who: Noor, all: [4, 6]}}

- name: functions/aggregates
  plan: |
    set r = [len([1, 2]), len("abc"), sum([1, 2, 3]), avg([1, 2]), min([3, 1]), max(3, 9, 4), abs(-2), floor(-1.5), ceil(1.2)]
  expect:
    status: completed
    values: {r: [2, 3, 6, 1.5, 1, 9, 2, -2, 2]}

- name: functions/round-half-away-from-zero
  plan: |
    set r = [round(2.675, 2), round(2.5), round(-2.5), round(0.5), round(1.005, 2), str(round(3.2))]
  expect:
    status: completed
    values: {r: [2.68, 3, -3, 1, 1.01, '3']}

- name: functions/objects-and-text
  plan: |
    set o = {a: 1, b: 2}
    set r = [keys(o), values(o), entries(o), upper(trim("  hi ")), lower("AB"), number(" -3.5 ") + 1, str(12) + "x", str(o)]
  expect:
    status: completed
    values: {r: [[a, b], [1, 2], [[a, 1], [b, 2]], HI, ab, -2.5, 12x, '{"a":1,"b":2}']}

- name: functions/name-is-special-only-before-paren
  plan: |
    set sum = [1, 2]
    set len = len(sum)
    set max = max(sum(sum), len)
  expect:
    status: completed
    values: {sum: [1, 2], len: 2, max: 3}

- name: expr/numeric-text-through-or
  plan: |
    set row = {a: "12", b: "3"}
    set r = (row.a || 0) + (row.b || 0)
  expect:
    status: failed
    mentions: [number()]

- name: expr/comprehension-as-the-only-argument
  plan: |
    set r = sum(x * x for x in [1, 2, 3] if x > 1)
  expect:
    status: completed
    values: {r: 13}

- name: expr/exponents-in-json
  plan: |
    set r = str([0.00005, 1e16, 1e-7, 1e22, "1e-05"])
  expect:
    status: completed
    values: {r: '[0.00005,10000000000000000,1e-7,1e+22,"1e-05"]'}

- name: expr/floor-of-a-product-over-a-whole-number
  plan: |
    each i in [-5, 5] -> r { yield [floor(i * 3 / 4), floor((i * 3 / -4)), floor(i / 2 * 3), floor(i / 2 / 2)] }
  expect:
    status: completed
    values: {r: [[-4, 3, -8, -2], [3, -4, 7, 1]]}
