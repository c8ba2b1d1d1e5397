# Text that looks like a number or a date, and fields that look misspelled.

- name: plus/origin-is-that-of-the-value-chosen
  plan: |
    set made = o.none ?? "20"
    set r = [made + 26, (o.none ?? "1") + 1, ("3" if o.qty else o.qty) + 1, 1 + "2" + o.qty]
    step id="data" onError="continue" { var (o.qty ?? "0") + 1 -> x }
    set made = o.qty
    step id="again" onError="continue" { var made + 1 -> x }
    set failed = [data.error EXISTS, again.error EXISTS]
  params: {o: {qty: "0"}}
  expect: {status: completed, values: {r: ["2026", "11", "31", "120"], failed: [true, true]}}

- name: plus/origin-comes-out-of-a-parallel-branch
  plan: |
    set code = given
    parallel { set code = "1"; echo }
    set joined = code + 1
    each code in ["1"] { set bad = code + 1 }
  params: {given: "5"}
  expect: {status: failed, lines: [4], values: {joined: "11"}, mentions: ["number(", "str("]}

- name: plus/text-grows-from-null
  plan: |
    set s = null
    each d in [1, 2, 3] { set s = (s ?? "") + d }
  expect: {status: completed, values: {s: "123"}}

- name: plus/amounts-from-data
  plan: |
    set total = 0
    each amount in amounts { set total += amount }
  params: {amounts: ["1,200", "2,500"]}
  expect: {status: failed, lines: [2], mentions: ["1,200", "number("]}

- name: order/what-still-orders
  plan: |
    set digits = [c for c in "a1-B2" if c >= "0" and c <= "9"]
    set bounds = [day >= "2026", day < "2026-02-31", day >= "2026-02", "2026-02-14 09:00" < "2026-02-14T08:00"]
    set times = sorted(["10:15", "1:30 PM", "9:30"])
    list sort items=["$9", "", "$10"] as="text" -> as_text
    list sort items=["2026-01-01", "", null, "2026-03-01"] desc=true -> days
  params: {day: "2026-02-14"}
  expect:
    status: completed
    values:
      digits: ["1", "2"]
      bounds: [true, true, true, false]
      times: ["9:30", "10:15", "1:30 PM"]
      as_text: ["$10", "$9", ""]
      days: ["2026-03-01", "2026-01-01", "", null]

- name: equal/boolean-against-its-spelling
  plan: set paid = [r for r in rows if r.paid == "TRUE"]
  params: {rows: [{paid: true}]}
  expect: {status: failed, mentions: [without quotes]}

- name: equal/boolean-among-spellings
  plan: set paid = [r for r in rows if r.paid in ["true", "yes"]]
  params: {rows: [{paid: false}]}
  expect: {status: failed, mentions: [without quotes]}

- name: equal/codes-with-zeros
  plan: |
    set r = [code == 8, 7 in [code], unique([7, code, "7"]), code + "", code * 1, code < 10]
    set bad = code == 7
  params: {code: "007"}
  expect: {status: failed, lines: [2], mentions: ["number("], values: {r: [false, false, [7, "007"], "007", 7, true]}}

- name: functions/boolean-is-not-text
  plan: print lower(o.active)
  params: {o: {active: true}}
  expect: {status: failed, mentions: [boolean]}

- name: math/one-number-with-a-thousands-mark
  plan: math sum arr="1,200" -> total
  expect: {status: failed, mentions: [pass a list]}

- name: fields/guards
  plan: |
    set key = "UserId"
    set r = [o?.userid, o.userid ?? 0, o.userid EXISTS, o[key], o.phone, o.name.first ?? 1, (o.Name or o.nom) ?? 2]
    echo x=o?.userid -> passed
    step id="word" { return ("text") }
    set no_error = word.error
  params: {o: {user_id: 1, name: Ann}}
  expect: {status: completed, values: {r: [null, 0, false, null, null, 1, 2], passed: {x: null}, no_error: null}}

- name: fields/near-miss-in-a-loop
  plan: set off = [u for u in users if not u.account.isActive]
  params: {users: [{account: {id: 1, is_active: true}}]}
  expect: {status: failed, mentions: ["id, is_active", "did you mean 'is_active'"]}

- name: fields/of-a-number
  plan: print o.total.amount
  params: {o: {total: 5}}
  expect: {status: failed, mentions: [the number 5]}

- name: lost/pure-calls
  plan: |
    list sort items=xs
    step id="a" { list reverse items=xs; print 1 }
    step id="b" { if xs { list reverse items=xs } else { list sort items=xs } }
    step id="c" { list sort items=xs; var 1 -> y }
    step id="d" { parallel each x in xs { math add a=x b=1 } }
    echo value=xs
  params: {xs: [2, 1]}
  expect: {status: invalid, lines: [1, 2, 4, 5]}

- name: lost/changes-to-a-loop-variable
  plan: |
    each r in rows { print r; set r.n = r.n + 1 }
    each r in rows { each k in keys(r) { set r[k] = r[k] * 2 } }
    each r in rows { each k in [1, 2] { print r; set r.n = k } }
    each r in rows { set r = {}; set r.n = 1 }
    each last in rows { set last.n = 0 }
    print last ?? 0
  params: {rows: [{n: 1}]}
  expect: {status: invalid, lines: [1, 2], mentions: [yield r]}

- name: parallel/clash-through-a-steps-result
  plan: |
    step id="sums" {
      parallel { var 1 -> total; var 2 -> total; var 3 -> other }
    }
    print sums.other, sums EXISTS, sums.error
    print sums.total
    print sums
  expect: {status: invalid, lines: [5, 6], mentions: [two parallel branches]}

- name: parallel-each/inner-variable-is-not-outer-under-a-retry
  plan: |
    parallel each order in [[1, 2], [5]] -> totals {
      step id="price" onError="retry=1" {
        parallel each n in order -> lines { set cost = n * 2; yield cost }
        set cost = sum(lines)
      }
      yield cost
    }
  expect: {status: completed, values: {totals: [6, 10]}}

- name: fields/of-a-list
  plan: |
    step id="size" onError="continue" { var not rows.size -> empty }
    set r = [rows.error, rows[5], rows.paid ?? 1, size.error EXISTS]
    set unpaid = not rows.paid
  params: {rows: [{paid: true, error: null}]}
  expect: {status: failed, lines: [3], values: {r: [null, null, 1, true]}, mentions: ["rows[0].paid"]}

- name: functions/text-function-asks-for-text
  plan: print upper([1])
  expect: {status: invalid, mentions: [upper() needs text]}

- name: functions/type-name-of-another-language
  plan: |
    print type(x) == "string"
    print type(x) in ["list", "dict"]
    print null != type(x)
    print type(x) == "text"
  params: {x: a}
  expect: {status: invalid, lines: [1, 2, 3], mentions: [never gives, '"object"']}

- name: tables/too-few-names-with-no-header
  plan: csv parse text="a,b" header=false columns=["x"] -> rows
  expect: {status: failed, mentions: ["2 cells, but 'columns' names only 1"]}
