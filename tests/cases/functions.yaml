# Functions that a plan defines.

- name: def/in-an-expression
  plan: |
    set r = [gross(100), gross(100, 0.07), gross(rate=0.5, net=10), [gross(n) for n in [10, 19.99]], twice(gross(1))]
    def gross(net, rate=0.2) { return round(net * (1 + rate), 2) }
    function twice(n) { return gross(n, 1) }
  expect: {status: completed, values: {r: [120, 107, 15, [12, 23.99], 2.4]}}

- name: def/as-an-action-with-its-own-variables-and-steps
  plan: |
    def fetch(key, tags=[]) {
      step id="get" onError="retry=2" { api key=key -> got }
      set tags += [get.got]
      return tags
    }
    step id="get" { fetch key="a" -> x; fetch key="b" -> y }
  tools:
    api:
      replies:
        - {when: {key: a}, raises: busy, times: 2}
        - {when: {key: a}, returns: 1}
        - {returns: 2}
  expect: {status: completed, values: {get: {x: [1], y: [2]}}, unset: [got, key, tags], calls: {api: 4}}

- name: def/ways-to-return
  plan: |
    def bounds(xs) { return low=min(xs), high=max(xs) }
    def same(b) { return b }
    def nothing(x) { if x { return } }
    def find(rows, n) {
      each row in rows { each cell in row { if cell > n { return cell } } }
      step id="last" { return "only the step" }
      return -1
    }
    set r = [bounds([3, 1]), same(7), nothing(1), nothing(0), find([[1], [2, 5, 6]], 2), find([], 0)]
  expect: {status: completed, values: {r: [{low: 1, high: 3}, 7, null, null, 5, -1]}}

- name: def/arguments-are-copies
  plan: |
    def grow(xs, o) { set xs += [9]; set o.a.b = 2; return [xs, o] }
    set xs = [1]
    set o = {a: {b: 1}}
    set r = [grow(xs, o) for i in range(2)]
  expect:
    status: completed
    values: {xs: [1], o: {a: {b: 1}}, r: [[[1, 9], {a: {b: 2}}], [[1, 9], {a: {b: 2}}]]}

- name: def/variables-are-fresh-in-each-call
  plan: |
    def seen(first) { if first { set x = 1 }; return x ?? "unset" }
    def said(first) { if first { set x = 1 }; print first; return x ?? "unset" }
    said first=true
    said first=false -> second
    set r = [seen(true), seen(false), second]
  expect: {status: completed, values: {r: [1, unset, unset]}}

- name: def/in-parallel
  plan: |
    def slow(n) {
      set before = n
      sleep ms=5 - n
      parallel each k in [1, 2] -> parts { yield before * k }
      return parts
    }
    parallel each n in [1, 2, 3] -> all { slow n=n -> parts; yield parts }
    parallel { slow n=1 -> a; slow n=4 -> b }
  expect: {status: completed, values: {all: [[1, 2], [2, 4], [3, 6]], a: [1, 2], b: [4, 8]}, unset: [before]}

- name: def/retry-around-it-repeats-no-change
  plan: |
    def charge(amount) { pay amount=amount -> receipt; return receipt }
    set tries = 0
    step id="all" onError="retry=1" {
      set tries += 1
      if tries == 1 { charge amount=5 -> first }
      charge amount=5 -> second
      check
    }
  tools:
    pay: {replies: [{returns: 1, times: 1}, {returns: 2, times: 1}, {returns: 3}]}
    check: {read_only: true, replies: [{raises: busy, times: 1}, {returns: ok}]}
  expect: {status: completed, values: {first: 1, second: 2}, calls: {pay: 2}}

- name: def/error-line-is-the-one-inside
  plan: |
    def check(n) {
      if n < 0 { fail "negative" }
    }
    step id="a" onError="continue" { check n=-1 }
    set x = [check(n) for n in [1, -1]]
  expect:
    status: failed
    lines: [2]
    values: {a.error.line: 2, a.error.message: negative}
    mentions: ["in check, called on line"]

- name: def/timeout-and-jump-inside
  plan: |
    def wait(ms) {
      step id="a" timeout=20 onError="jump=late" { sleep ms=ms }
      return "in time"
      step id="late" { }
      return "late"
    }
    wait ms=0 -> a
    wait ms=5000 -> b
  expect: {status: completed, values: {a: in time, b: late}}

- name: def/stop-ends-the-plan
  plan: |
    def quit() { stop }
    set a = 1
    step id="s" onError="continue" { quit }
    set b = 2
  expect: {status: stopped, values: {a: 1}, unset: [b]}

- name: def/calls-count-as-iterations
  plan: |
    def a(n) { return n }
    def b(n) { return a(n) + a(n) + a(n) + a(n) + a(n) + a(n) + a(n) + a(n) + a(n) + a(n) }
    def c(n) { return b(n) + b(n) + b(n) + b(n) + b(n) + b(n) + b(n) + b(n) + b(n) + b(n) }
    set x = c(1)
  options: {limits: {iterations: 50}}
  expect: {status: failed, mentions: [iterations]}

- name: def/no-read-starts-ahead-of-it
  plan: |
    def require(ok) { if not ok { fail "no" }; return ok }
    look n=1 -> a
    set fine = require(a.n > 5)
    look n=2 -> b
  options: {overlap: true}
  tools: {look: {read_only: true}}
  expect: {status: failed, lines: [1], calls: {look: 1}}

- name: def/futures-inside
  plan: |
    def both(f) { async math add a=1 b=2 -> g; join futures=[f, g] -> values; return values }
    def leak(other) { async math add a=1 b=2 -> g; return [g if other else other] }
    async math add a=0 b=1 -> f
    both f=f -> values
    leak other=given -> out
  params: {given: 1}
  expect: {status: failed, lines: [5], values: {values: [1, 3]}, mentions: [a future cannot leave]}

- name: def/shapes-go-in-and-out
  plan: |
    def line(n) { return {net: n, total: n * 2} }
    def same(x) { return x }
    def net(line) { return line.nett }
    print line(2).totl
    print same({a: 1}).b
    print net(line(2))
  expect: {status: invalid, lines: [3, 4, 5], mentions: ["in net, called on line"]}

- name: def/a-branch-may-be-for-other-arguments
  plan: |
    def label(x, full=false) { if full { return x.name + x.title }; return x.name }
    set r = [label({name: "a"}), label({name: "a", title: "b"}, true)]
  expect: {status: completed, values: {r: [a, ab]}}

- name: def/wrong-definitions
  plan: |
    def sum(xs) { return 0 }
    def csv() { }
    def print() { }
    def f(a, a) { }
    def f() { }
    def g(a=rate) { }
    if true { def h() { } }
    def odd(n) { return even(n) }
    def even(n) { set m = 1; return 2 }
    def loop(n) { return loop(n) }
    def outer() { return rate ?? 1 }
    def leave() { jump to="end" }
    def turn() { break }
    set rate = 1
    step id="end" { h }
  expect: {status: invalid, lines: [1, 2, 3, 4, 5, 6, 7, 10, 11, 12, 13]}

- name: def/wrong-calls
  plan: |
    def area(width, height=1) { return width * height }
    def notify(who) { print who }
    def tell(who) { notify who=who }
    print area()
    print area(1, 2, 3)
    print area(1, width=2)
    area widht=2 -> x
    area big width=2 -> x
    async area width=2 -> f
    print [tell(w) for w in ["a"]]
    print aera(1)
  expect: {status: invalid, lines: [4, 5, 6, 7, 8, 9, 10, 11], mentions: ["did you mean 'area'", "does more than compute"]}

- name: def/result-must-be-used
  plan: |
    def mark(order) { set order.paid = true; return order }
    def require(ok) { if not ok { fail "no" } }
    set order = {paid: false}
    require ok=order
    mark order=order
  expect: {status: invalid, lines: [5]}

- name: def/a-module-may-be-named-function
  plan: function call name="a" -> def
  tools: {function: {}}
  expect: {status: completed, values: {def.name: a}}
