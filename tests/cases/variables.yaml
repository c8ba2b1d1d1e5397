# var, set and print, and that no value is shared.

- name: var/every-literal-kind
  recorded: true
  plan: |
    step id="kinds" {
      var 42 -> whole
      var "plain" -> words
      var false -> flag
      var null -> nothing
      var [] -> noItems
      var {} -> noFields
      var {"tiers": [1, -2.5, {"on": true}], "note": null} -> nested
    }
  expect:
    status: completed
    values:
      kinds:
        whole: 42
        words: plain
        flag: false
        nothing: null
        noItems: []
        noFields: {}
        nested: {tiers: [1, -2.5, {'on': true}], note: null}

- name: var/copy-is-independent-of-later-set
  recorded: true
  plan: |
    step id="copy" {
      var 10 -> first
      var first -> second
      set first = 11
    }
  expect:
    status: completed
    values: {first: 11, second: 10}

- name: var/set-changes-type
  recorded: true
  plan: |
    step id="swap" {
      var null -> slot
      set slot = [5, 6]
      var slot.length -> size
      set slot = {"full": true}
    }
  expect:
    status: completed
    values: {slot: {full: true}, size: 2}

- name: set/parts-and-compound
  plan: |
    set o = {xs: [1, 2], n: 1}
    set o.xs[-1] = 9
    set o.xs[0] += 4
    set o.n -= 3
    set o["new key"] = {}
    set o["new key"].deep = true
    set s = "a"; set s += "b"
    set ys = [1]; set ys += [2]
  expect:
    status: completed
    values: {o: {xs: [5, 9], n: -2, new key: {deep: true}}, s: ab, ys: [1, 2]}

- name: set/count-by-key
  plan: |
    src -> rows
    set counts = {}
    each r in rows { set counts[r.city] = (counts[r.city] ?? 0) + 1 }
  tools:
    src: {replies: [{when: {}, returns: [{city: Oslo}, {city: Rome}, {city: Oslo}]}]}
  expect:
    status: completed
    values: {counts: {Oslo: 2, Rome: 1}}

- name: values/copy-on-assignment
  plan: |
    set a = {xs: [1], o: {n: 1}}
    set b = a
    var a.o -> c
    set b.xs[0] = 2
    set a.o.n = 3
    set c.m = 4
  expect:
    status: completed
    values: {a: {xs: [1], o: {n: 3}}, b: {xs: [2], o: {n: 1}}, c: {n: 1, m: 4}}

- name: values/append-leaves-snapshots
  plan: |
    set xs = []
    set history = []
    each n in [1, 2, 3] {
      set xs = xs + [n]
      set history = history + [xs]
    }
  expect:
    status: completed
    values: {xs: [1, 2, 3], history: [[1], [1, 2], [1, 2, 3]]}

- name: values/stored-in-itself
  plan: |
    set o = {n: 1}
    set o.self = o
    set o.n = 2
    set xs = [1]
    set xs = xs + [xs]
    set xs += xs
  expect:
    status: completed
    values: {o: {n: 2, self: {n: 1}}, xs: [1, [1], 1, [1]]}

- name: values/merge-does-not-share-parts
  plan: |
    set a = {in: {n: 1}}
    set b = a + {z: 0}
    set b.in.n = 2
    set parts = values(a)
    set parts[0].n = 3
  expect:
    status: completed
    values: {a: {in: {n: 1}}, b: {in: {n: 2}, z: 0}, parts: [{n: 3}]}

- name: values/each-sees-the-list-as-it-was
  plan: |
    set xs = [1, 2, 3]
    each x in xs -> seen {
      set xs[2] = 0
      set xs = xs + [x]
      yield x
    }
  expect:
    status: completed
    values: {seen: [1, 2, 3], xs: [1, 2, 0, 1, 2, 3]}

- name: values/literals-are-fresh
  plan: |
    each n in [1, 2] -> out {
      set acc = {xs: []}
      set acc.xs += [n]
      yield acc
    }
  expect:
    status: completed
    values: {out: [{xs: [1]}, {xs: [2]}]}

- name: values/step-result-is-not-shared
  plan: |
    @params "cfg"
    step id="s" { return before=cfg }
    set cfg.tags += ["b"]
    set mine = s.before
    set mine.tags[0] = "z"
  params: {cfg: {tags: [a]}}
  expect:
    status: completed
    values: {s.before: {tags: [a]}, cfg: {tags: [a, b]}, mine: {tags: [z]}}

- name: values/building-in-a-loop-is-linear
  plan: |
    set xs = []; set o = {}; set s = ""
    each i in range(100000) {
      set xs = xs + [i]
      set o["k${i}"] = i
      set s = s + "ab"
    }
    set sizes = [len(xs), len(keys(o)), len(s)]
  expect:
    status: completed
    values: {sizes: [100000, 100000, 200000]}

- name: print/returns-last-value
  recorded: true
  plan: |
    step id="talk" {
      var [1, 2] -> pair
      print "hello there" -> single
      print "pair is", pair -> last
      print "twice " + pair.length * 2 -> computed
    }
  expect:
    status: completed
    values: {single: hello there, last: [1, 2], computed: twice 4}

- name: print/key-value-and-no-arrow
  recorded: true
  plan: |
    step id="talk" {
      var 7 -> lucky
      print "no arrow here" lucky
      print "named", number=lucky -> labelled
      var 1 -> after
    }
  expect:
    status: completed
    values: {labelled: {number: 7}, talk.after: 1}

- name: print/value-is-last-item
  plan: |
    set n = 2
    print "n is" n "and", n + 1 -> a
    print k=n, "end" -> b
  expect:
    status: completed
    values: {a: 3, b: end}

- name: set/text-that-starts-with-itself
  plan: |
    set s = ""
    each i in range(3) { set before = s; set s = "${s}${i}(${s})" }
  expect:
    status: completed
    values: {before: "0()1(0())", s: "0()1(0())2(0()1(0()))"}
