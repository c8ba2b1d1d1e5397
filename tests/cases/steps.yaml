# Steps, their results, and the ways out of them.

- name: steps/result-collects-outputs
  recorded: true
  plan: |
    step id="quote" {
      var 80 -> net
      math mul a=net b=1.25 -> gross
    }
  expect:
    status: completed
    values: {quote: {net: 80, gross: 100}, net: 80, gross: 100}

- name: steps/return-replaces-outputs
  recorded: true
  plan: |
    step id="quote" {
      var 80 -> net
      return gross=net * 1.5 currency="EUR"
    }
  expect:
    status: completed
    values: {quote: {gross: 120, currency: EUR}, net: 80}
    unset: [quote.net]

- name: steps/return-shorthand-commas-mixed
  recorded: true
  plan: |
    step id="trip" {
      var "Lima" -> city
      var 3 -> nights
      return city, cost=nights * 70, nights
    }
  expect:
    status: completed
    values: {trip: {city: Lima, cost: 210, nights: 3}}

- name: steps/return-over-several-lines
  recorded: true
  plan: |
    step id="profile" {
      var "Ines" -> author
      return author,
        tags=["poet", "editor"]
        address={"zip": "1100", "floor": null}
        active=true
    }
  expect:
    status: completed
    values: {profile: {author: Ines, tags: [poet, editor], address: {zip: '1100', floor: null}, active: true}}

- name: steps/description-forms-and-type
  recorded: true
  plan: |
    step "Weigh the letter" id="weigh" type="task" {
      var 35 -> grams
    }
    step type=group desc="Add the envelope" id=pack {
      var weigh.grams + 6 -> parcel
    }
  expect:
    status: completed
    values: {weigh.grams: 35, pack.parcel: 41}

- name: steps/alias-and-id-share-result
  recorded: true
  plan: |
    step id="rates" -> fx {
      return usd=1.5
    }
    step id="convert" {
      var fx.usd * 10 -> viaAlias
      var rates.usd * 20 -> viaId
    }
  expect:
    status: completed
    values: {rates: {usd: 1.5}, fx: {usd: 1.5}, viaAlias: 15, viaId: 30}

- name: steps/parent-result-omits-child-outputs
  recorded: true
  plan: |
    step id="dinner" {
      var 2 -> guests
      step id="starter" {
        var guests * 6 -> soup
      }
      var starter.soup + 20 -> bill
    }
  expect:
    status: completed
    values: {dinner: {guests: 2, bill: 32}, starter: {soup: 12}, soup: 12}

- name: steps/child-return-does-not-end-parent
  recorded: true
  plan: |
    step id="release" {
      step id="compile" { return warnings=2 }
      step id="verify" {
        step id="lint" { return findings=compile.warnings + 1 }
        return passed=true findings=lint.findings
      }
      return compile verify
    }
  expect:
    status: completed
    values: {release: {compile: {warnings: 2}, verify: {passed: true, findings: 3}}}

- name: steps/result-is-taken-at-step-end
  recorded: true
  plan: |
    step id="opening" {
      var 100 -> balance
      set balance = balance + 20
    }
    step id="spending" {
      set balance = balance - 45
    }
  expect:
    status: completed
    values: {opening.balance: 120, balance: 75}

- name: steps/step-in-loop-keeps-last-result
  recorded: true
  plan: |
    step id="basket" {
      var [2, 5, 9] -> amounts
      var 0 -> total
      each amount in amounts {
        step id="price" { return cents=amount * 100 }
        set total = total + price.cents
      }
    }
  expect:
    status: completed
    values: {price: {cents: 900}, total: 1600}

- name: steps/action-without-arrow-is-not-in-result
  recorded: true
  plan: |
    step id="tidy" {
      math add a=1 b=1
      var "swept" -> floor
      sleep ms=1
    }
  expect:
    status: completed
    values: {tidy: {floor: swept}}

- name: steps/statements-outside-steps
  recorded: true
  plan: |
    var 21 -> seed
    step id="grow" { return height=seed * 2 }
    var grow.height -> doubled
  expect:
    status: completed
    values: {doubled: 42, seed: 21}

- name: steps/return-forms
  plan: |
    set a = 1; set b = 2
    step id="names" { return a b }
    step id="mixed" { return a, c=a + b b }
    step id="total" { return a + b }
    step id="items" { return [a, b] }
    step id="object" { return {k: b} }
    set r = [names, mixed, total, items, object]
  expect:
    status: completed
    values: {r: [{a: 1, b: 2}, {a: 1, c: 3, b: 2}, 3, [1, 2], {k: 2}]}

- name: steps/default-result
  plan: |
    set before = 0
    step id="bound" -> alias { math add a=1 b=2 -> x; var x * 2 -> y; echo v=9 }
    step id="last" { echo v=1; echo v=2 }
  expect:
    status: completed
    values: {bound: {x: 3, y: 6}, alias.y: 6, last: {v: 2}}

- name: steps/return-outside-ends-the-plan
  plan: |
    set a = 1
    if a == 1 { return a + 1 }
    log v=a -> r
  tools:
    log: {}
  expect:
    status: completed
    values: {a: 1}
    unset: [r]
    calls: {log: 0}

- name: steps/skip-passes-the-policy
  plan: |
    step id="s" onError="retry=2" { log v=1 -> a; if a.v == 1 { skip }; log v=2 }
    set r = s ?? "no result"
  tools:
    log: {}
  expect:
    status: completed
    values: {r: no result, a.v: 1}
    calls: {log: 1}

- name: steps/variable-with-the-same-name
  plan: |
    step id="users" { echo n=2 -> users }
    set r = [users.users.n, users.n]
  expect:
    status: completed
    values: {r: [2, 2]}

- name: steps/result-is-cleared-on-entry
  plan: |
    each x in [1, 2] -> out {
      step id="pick" { if x == 2 { skip }; return got=x }
      yield pick.got ?? "none"
    }
  expect:
    status: completed
    values: {out: [1, none]}

- name: skip/rest-of-step
  recorded: true
  plan: |
    step id="optional" {
      var 1 -> before
      skip
      var 2 -> after
    }
    step id="following" { var 3 -> next }
  expect:
    status: completed
    values: {before: 1, next: 3}
    unset: [after, optional]

- name: skip/only-innermost-step
  recorded: true
  plan: |
    step id="outer" {
      var "a" -> trail
      step id="inner" {
        if trail == "a" { skip }
        set trail = trail + "b"
      }
      set trail = trail + "c"
    }
  expect:
    status: completed
    values: {trail: ac}

- name: skip/step-inside-loop-goes-to-next-item
  recorded: true
  plan: |
    step id="adder" {
      var [1, 2, 3] -> units
      var 0 -> total
      each unit in units {
        step id="one" onError="retry=2" {
          if unit == 2 { skip }
          set total = total + unit
        }
      }
    }
  expect:
    status: completed
    values: {total: 4}

- name: stop/keeps-earlier-results
  recorded: true
  plan: |
    step id="check" { return stock=0 }
    step id="gate" {
      var "sold out" -> reason
      if check.stock == 0 { stop }
      var 1 -> unreachable
    }
    step id="buy" { var true -> ordered }
  expect:
    status: stopped
    values: {check.stock: 0, reason: sold out}
    unset: [ordered, unreachable]

- name: stop/from-nested-loop
  recorded: true
  plan: |
    step id="shop" {
      var [30, 50, 40] -> prices
      var 0 -> spent
      each price in prices {
        step id="pay" {
          if spent + price > 100 { stop }
          set spent = spent + price
        }
      }
      var true -> finished
    }
  expect:
    status: stopped
    values: {spent: 80}
    unset: [finished]

- name: jump/forward-then-onward
  recorded: true
  plan: |
    step id="start" {
      var "a" -> trail
      jump to="third"
      set trail = trail + "x"
    }
    step id="second" { set trail = trail + "b" }
    step id="third" { set trail = trail + "c" }
    step id="fourth" { set trail = trail + "d" }
  expect:
    status: completed
    values: {trail: acd}

- name: jump/backward-as-loop
  recorded: true
  plan: |
    step id="init" { var 0 -> laps  var "" -> trail }
    step id="run" { set laps = laps + 1  set trail = trail + "r" }
    step id="judge" {
      set trail = trail + "j"
      if laps < 3 { jump to=run }
    }
  expect:
    status: completed
    values: {trail: rjrjrj, laps: 3}

- name: jump/out-of-nested-step
  recorded: true
  plan: |
    step id="outer" {
      var "a" -> trail
      step id="inner" { jump to="exit" }
      set trail = trail + "b"
    }
    step id="between" { set trail = trail + "c" }
    step id="exit" { set trail = trail + "d" }
  expect:
    status: completed
    values: {trail: ad}

- name: jump/into-nested-step
  recorded: true
  plan: |
    step id="start" { var "a" -> trail  jump to="rinse" }
    step id="wash" {
      set trail = trail + "b"
      step id="soak" { set trail = trail + "c" }
      step id="rinse" { set trail = trail + "d" }
      set trail = trail + "e"
    }
    step id="dry" { set trail = trail + "f" }
  expect:
    status: completed
    values: {trail: adef}

- name: jump/child-restarts-parent
  recorded: true
  plan: |
    step id="init" { var 0 -> rounds  var 0 -> checks }
    step id="draft" {
      set rounds = rounds + 1
      step id="review" {
        set checks = checks + 10
        if rounds < 2 { jump to="draft" }
      }
    }
  expect:
    status: completed
    values: {rounds: 2, checks: 20}

- name: jump/out-of-two-loops
  recorded: true
  plan: |
    step id="scan" {
      var [[1, 2], [3, 4], [5, 6]] -> grid
      var 0 -> probes
      each row in grid {
        each cell in row {
          set probes = probes + 1
          if cell == 3 { jump to="hit" }
        }
      }
    }
    step id="miss" { var true -> missed }
    step id="hit" { var probes * 10 -> found }
  expect:
    status: completed
    values: {found: 30, probes: 3}
    unset: [missed]

- name: jump/out-of-while-ignores-error-policy
  recorded: true
  plan: |
    step id="clock" onError="continue" {
      var 0 -> ticks
      while true {
        set ticks = ticks + 1
        if ticks == 4 { jump to="alarm" }
      }
    }
    step id="snooze" { var true -> snoozed }
    step id="alarm" { var true -> rang }
  expect:
    status: completed
    values: {ticks: 4, rang: true}
    unset: [snoozed]

- name: jump/back-then-on
  plan: |
    set n = 0; set trail = []
    step id="again" { set n += 1 }
    set trail += [n]
    step id="test" { if n < 3 { jump to="again" } }
    set done = true
  expect:
    status: completed
    values: {trail: [1, 2, 3], done: true}

- name: jump/out-of-loops-into-a-nested-step
  plan: |
    set trail = []
    each x in [1, 2] { while true { set trail += [x]; if x == 1 { jump to="b" }; break } }
    step id="outer" {
      step id="a" { set trail += ["a"] }
      step id="b" { set trail += ["b"] }
      step id="c" { set trail += ["c"] }
    }
    set trail += ["end"]
  expect:
    status: completed
    values: {trail: [1, b, c, end]}

- name: jump/into-a-loop
  plan: |
    jump to="inside"
    each x in [1] { step id="inside" { print 1 } }
  expect:
    status: invalid
    lines: [1]

- name: jump/out-of-a-parallel-branch
  plan: |
    parallel {
      echo v=1
      step id="a" { jump to="out" }
    }
    step id="out" { print 1 }
  expect:
    status: invalid
    lines: [3]
