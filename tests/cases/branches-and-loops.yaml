# if, while and each.

- name: if/else-if-chain
  recorded: true
  plan: |
    step id="mark" {
      var [95, 80, 61, 12] -> scores
      var "" -> grades
      each score in scores {
        if score >= 90 { set grades = grades + "A" }
        else if score >= 80 { set grades = grades + "B" }
        else if score >= 60 { set grades = grades + "C" }
        else { set grades = grades + "F" }
      }
    }
  expect:
    status: completed
    values: {grades: ABCF}

- name: if/variable-from-either-branch
  recorded: true
  plan: |
    step id="fare" {
      var 70 -> age
      if age < 65 {
        var 10 -> price
      } else {
        var 4 -> price
      }
      return price
    }
  expect:
    status: completed
    values: {fare.price: 4}

- name: if/and-binds-tighter-than-or
  recorded: true
  plan: |
    step id="logic" {
      var "" -> hits
      if true or false and false { set hits = hits + "a" }
      if false and false or true { set hits = hits + "b" }
      if (true or false) and false { set hits = hits + "c" }
      if false or (true and (false or true)) { set hits = hits + "d" }
    }
  expect:
    status: completed
    values: {hits: abd}

- name: if/not-covers-one-comparison
  recorded: true
  plan: |
    step id="logic" {
      var 5 -> depth
      var "" -> hits
      if not depth > 9 { set hits = hits + "a" }
      if not depth == 5 and depth > 9 { set hits = hits + "b" }
      if not depth == 5 or depth < 9 { set hits = hits + "c" }
      if not not depth { set hits = hits + "d" }
    }
  expect:
    status: completed
    values: {hits: acd}

- name: if/exists-on-values
  recorded: true
  plan: |
    step id="form" {
      var {"age": 0, "news": false, "nick": "", "fax": null, "pets": []} -> entry
      var "" -> hits
      if entry.age EXISTS { set hits = hits + "a" }
      if entry.news EXISTS { set hits = hits + "b" }
      if entry.nick EXISTS { set hits = hits + "c" }
      if entry.fax EXISTS { set hits = hits + "d" }
      if entry.pets EXISTS { set hits = hits + "e" }
      if entry.phone EXISTS { set hits = hits + "f" }
    }
  expect:
    status: completed
    values: {hits: abe}

- name: if/not-exists-on-paths
  recorded: true
  plan: |
    step id="form" {
      var {"home": {"city": "Graz"}, "cars": ["van"]} -> entry
      var "" -> hits
      if entry.home.city NOT_EXISTS { set hits = hits + "a" }
      if entry.work.city NOT_EXISTS { set hits = hits + "b" }
      if entry.cars[3] NOT_EXISTS { set hits = hits + "c" }
      if not entry.cars[0] NOT_EXISTS { set hits = hits + "d" }
    }
  expect:
    status: completed
    values: {hits: bcd}

- name: if/six-comparisons
  recorded: true
  plan: |
    step id="compare" {
      var 7 -> n
      var "" -> hits
      if n > 7 { set hits = hits + "a" }
      if n >= 7 { set hits = hits + "b" }
      if n < 7.5 { set hits = hits + "c" }
      if n <= 6 { set hits = hits + "d" }
      if n == 7.0 { set hits = hits + "e" }
      if n != -7 { set hits = hits + "f" }
    }
  expect:
    status: completed
    values: {hits: bcef}

- name: if/text-comparisons
  recorded: true
  plan: |
    step id="compare" {
      var "pear" -> fruit
      var "" -> hits
      if fruit == 'pear' { set hits = hits + "a" }
      if fruit == "Pear" { set hits = hits + "b" }
      if fruit > "apple" { set hits = hits + "c" }
      if "2024-02-28" < "2024-11-01" { set hits = hits + "d" }
    }
  expect:
    status: completed
    values: {hits: acd}

- name: if/null-and-boolean-equality
  recorded: true
  plan: |
    step id="compare" {
      var {"owner": null, "open": false, "votes": 0} -> ticket
      var "" -> hits
      if ticket.owner == null { set hits = hits + "a" }
      if ticket.votes == null { set hits = hits + "b" }
      if ticket.open == false { set hits = hits + "c" }
      if ticket.open != null { set hits = hits + "d" }
    }
  expect:
    status: completed
    values: {hits: acd}

- name: if/arithmetic-in-conditions
  recorded: true
  plan: |
    step id="fit" {
      var 3 -> w
      var 4 -> h
      var "" -> hits
      if (w + h) * 2 == 14 { set hits = hits + "a" }
      if (w * h > 10) and ((w + 1) >= h) { set hits = hits + "b" }
      if w + 1 - h { set hits = hits + "c" }
    }
  expect:
    status: completed
    values: {hits: ab}

- name: while/compound-condition
  recorded: true
  plan: |
    step id="grow" {
      var 100 -> savings
      var 0 -> years
      while savings < 1000 and years < 10 {
        set savings = savings * 2
        set years = years + 1
      }
    }
  expect:
    status: completed
    values: {savings: 1600, years: 4}

- name: while/false-from-start
  recorded: true
  plan: |
    step id="drive" {
      var 0 -> fuel
      while fuel { var true -> moved  set fuel = fuel - 1 }
    }
  expect:
    status: completed
    values: {fuel: 0}
    unset: [moved]

- name: while/each-inside-with-own-continue
  recorded: true
  plan: |
    step id="rota" {
      var [1, 2, 3] -> shifts
      var 0 -> day
      var 0 -> total
      while not day >= 3 {
        set day = day + 1
        each shift in shifts {
          if shift == day { continue }
          set total = total + shift
        }
      }
    }
  expect:
    status: completed
    values: {total: 12, day: 3}

- name: while/until-action-output-exists
  recorded: true
  plan: |
    step id="poll" {
      var 0 -> polls
      var null -> reply
      while reply NOT_EXISTS {
        set polls = polls + 1
        if polls == 3 { timeout ms=2 value="pong" -> reply }
      }
    }
  expect:
    status: completed
    values: {polls: 3, reply: pong}

- name: each/index-from-zero
  recorded: true
  plan: |
    step id="menu" {
      var ["tea", "juice", "milk"] -> drinks
      var "" -> listing
      each (drink, n) in drinks {
        set listing = listing + n + ":" + drink + ";"
      }
    }
  expect:
    status: completed
    values: {listing: '0:tea;1:juice;2:milk;'}

- name: each/records-from-step-result
  recorded: true
  plan: |
    step id="cart" { return lines=[{"qty": 2, "unit": 3.5}, {"qty": 1, "unit": 8}] }
    step id="checkout" {
      var 0 -> total
      each (line) in cart.lines { set total = total + line.qty * line.unit }
    }
  expect:
    status: completed
    values: {total: 15}

- name: each/nested-with-indexes
  recorded: true
  plan: |
    step id="hall" {
      var [{"row": "A", "free": [1, 4]}, {"row": "B", "free": [2]}] -> rows
      var "" -> seats
      each (r, i) in rows {
        each (s, j) in r.free { set seats = seats + r.row + s + "@" + i + j + " " }
      }
    }
  expect:
    status: completed
    values: {seats: 'A1@00 A4@01 B2@10 '}

- name: each/break-and-continue
  recorded: true
  plan: |
    step id="meter" {
      var [5, -1, 7, 99, 3] -> readings
      var 0 -> total
      each reading in readings {
        if reading < 0 { continue }
        if reading > 50 { break }
        set total = total + reading
      }
    }
  expect:
    status: completed
    values: {total: 12}

- name: each/rebinding-list-does-not-change-loop
  recorded: true
  plan: |
    step id="drain" {
      var [1, 2, 3] -> queue
      var 0 -> rounds
      each job in queue {
        set queue = []
        set rounds = rounds + 1
      }
    }
  expect:
    status: completed
    values: {rounds: 3, queue: []}

- name: each/break-and-continue-from-nested-step
  recorded: true
  plan: |
    step id="belt" {
      var [1, 2, 3, 4] -> boxes
      var "" -> trail
      each box in boxes {
        step id="inspect" {
          if box == 2 { continue }
          if box == 4 { break }
        }
        set trail = trail + box
      }
    }
  expect:
    status: completed
    values: {trail: '13'}

- name: each/text-and-yield
  plan: |
    each (ch, i) in "abcd" -> out {
      if i == 1 { continue }
      if ch == "d" { break }
      yield upper(ch) + i
    }
    each x in [] -> none { yield x }
  expect:
    status: completed
    values: {out: [A0, C2], none: []}

- name: each/break-and-continue-from-a-step
  plan: |
    set seen = []
    each x in [1, 2, 3, 4] {
      step id="s" onError="retry=2,continue" {
        log v=x
        if x == 1 { continue }
        if x == 3 { break }
      }
      set seen += [x]
    }
  tools:
    log: {}
  expect:
    status: completed
    values: {seen: [2]}
    calls: {log: 3}

- name: each/object
  plan: |
    src -> o
    each x in o { log v=x }
  tools:
    src: {replies: [{when: {}, returns: {a: 1}}]}
    log: {}
  expect:
    status: failed
    calls: {log: 0}
    lines: [2]
    mentions: [keys(, entries(]

- name: each/key-and-value
  plan: |
    set o = {a: 1, b: 2}
    each (k, v) in o -> one { yield k + v }
    each (k, v) in entries(o) -> two { yield k + v }
  expect:
    status: completed
    values: {one: [a1, b2], two: [a1, b2]}
