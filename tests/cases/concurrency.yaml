# parallel, futures, and calls that start early.

- name: parallel/waits-for-all
  recorded: true
  plan: |
    step id="gather" {
      parallel {
        timeout ms=20 value=3 -> slow
        timeout ms=2 value=4 -> quick
      }
    }
    step id="combine" { var slow + quick -> total }
  expect:
    status: completed
    values: {gather: {slow: 3, quick: 4}, total: 7}

- name: parallel/options-before
  recorded: true
  plan: |
    step id="pair" {
      parallel concurrency=2 ignoreErrors=false {
        timeout ms=5 value="L" -> left
        timeout ms=1 value="R" -> right
      }
    }
  expect:
    status: completed
    values: {left: L, right: R}

- name: parallel/colon-end-form
  recorded: true
  plan: |
    step id="pair" {
      parallel:
        math add a=1 b=2 -> small
        math mul a=5 b=6 -> large
      END
      var small + large -> total
    }
  expect:
    status: completed
    values: {total: 33}

- name: parallel/colon-form-with-options
  recorded: true
  plan: |
    step id="pair" {
      parallel ignoreErrors=true:
        json parse data="[1," -> lost
        timeout ms=3 value=8 -> fine
      end
    }
  expect:
    status: completed
    values: {fine: 8}
    unset: [lost]

- name: parallel/branch-with-own-retry
  recorded: true
  plan: |
    step id="both" {
      var 0 -> tries
      parallel {
        step id="flaky" onError="retry=2" {
          set tries = tries + 1
          if tries < 2 { file read path="busy.txt" }
          return ok=true
        }
        timeout ms=5 value="fine" -> steady
      }
    }
  expect:
    status: completed
    values: {tries: 2, steady: fine, flaky: {ok: true}}

- name: parallel/nested-inside-each
  recorded: true
  plan: |
    step id="sweep" {
      var [1, 2] -> batches
      var 0 -> total
      each batch in batches {
        parallel {
          timeout ms=3 value=(batch * 100) -> hundreds
          parallel { math mul a=batch b=10 -> tens  var batch -> ones }
        }
        set total = total + hundreds + tens + ones
      }
    }
  expect:
    status: completed
    values: {total: 333}

- name: parallel/branches-see-the-start
  plan: |
    set n = 1
    parallel {
      set n = 2
      { sleep ms=30; set seen = n }
      { set own = 5; set twice = own * 2 }
    }
  expect:
    status: completed
    values: {n: 2, seen: 1, twice: 10}

- name: parallel/bounded-and-other-spellings
  plan: |
    parallel { { sleep ms=40; set a = 1 }; set b = 2; { sleep ms=10; set c = 3 } } concurrency=2
    parallel:
      math add a=a b=b -> d
      math mul a=b b=c -> e
    END
    set total = d + e
  expect:
    status: completed
    values: {total: 9}

- name: parallel/ignore-errors
  plan: |
    parallel ignoreErrors=true {
      api -> a
      { sleep ms=20; set b = 2 }
    }
    set r = [a ?? "none", b]
  tools:
    api: {replies: [{when: {}, raises: service down}]}
  expect:
    status: completed
    values: {r: [none, 2]}

- name: parallel/steps-as-branches
  plan: |
    parallel {
      step id="a" onError="retry=1" { api -> v; return v }
      step id="b" onError="continue" { fail "no" }
    }
    set r = [a.v, b.error.message]
  tools:
    api: {replies: [{when: {}, raises: busy, times: 1}, {when: {}, returns: ok}]}
  expect:
    status: completed
    values: {r: [ok, 'no']}
    calls: {api: 2}

- name: parallel/reading-what-two-branches-set
  plan: |
    parallel { echo v=1 -> r; echo v=2 -> r }; print r
  expect:
    status: invalid
    lines: [1]

- name: parallel/concurrency-from-a-variable
  plan: |
    set lanes = 2
    parallel concurrency=lanes { set a = 1; set b = 2; set c = 3 }
  expect:
    status: completed
    values: {a: 1, b: 2, c: 3}

- name: parallel-each/input-order-and-own-variables
  plan: |
    parallel each (wait, i) in [60, 30, 1] concurrency=3 -> out {
      set mine = i * 10
      sleep ms=wait
      yield mine + 1
    }
  expect:
    status: completed
    values: {out: [1, 11, 21]}
    unset: [mine, wait]

- name: parallel-each/runs-at-once
  plan: |
    step id="s" timeout=3000 {
      parallel each n in range(50) concurrency=50 -> out { sleep ms=200; yield n }
    }
    set total = sum(out)
  expect:
    status: completed
    values: {total: 1225}

- name: parallel-each/step-policy-per-iteration
  plan: |
    parallel each n in [1, 2, 3] -> out {
      step id="s" onError="retry=1,continue" { api n=n -> v }
      sleep ms=20
      yield v ?? "gave up"
    }
  tools:
    api: {replies: [{when: {n: 2}, raises: bad item}, {when: {n: 1}, returns: one}, {when: {n: 3}, returns: three}]}
  expect:
    status: completed
    values: {out: [one, gave up, three]}
    calls: {api: 4}

- name: parallel-each/outer-set-and-break
  plan: |
    set total = 0
    set o = {}
    parallel each n in [1, 2] {
      set total += n
      set o["k${n}"] = n
      if n == 2 { break }
    }
  expect:
    status: invalid
    lines: [4, 5, 6]

- name: future/join-keeps-listed-order
  recorded: true
  plan: |
    step id="kitchen" {
      future delay=20 value="roast" -> oven
      future delay=1 value="salad" -> bowl
      join futures="oven,bowl" -> results
    }
  expect:
    status: completed
    values: {results: [roast, salad]}

- name: future/join-in-later-step
  recorded: true
  plan: |
    step id="launch" {
      future delay=5 value={"rows": 3} -> query
      future delay=2 value=[1, 2] -> scan
    }
    step id="collect" {
      join futures="scan, query" -> results
      var results[1].rows -> first
    }
  expect:
    status: completed
    values: {results: [[1, 2], {rows: 3}], first: 3}

- name: future/value-fixed-at-start-and-joined-twice
  recorded: true
  plan: |
    step id="jobs" {
      var 5 -> stake
      future delay=5 value=stake -> f1
      set stake = 50
      future delay=1 value=stake -> f2
      join futures="f1,f2" -> once
      join futures="f2,f1" -> again
      math sum arr=once -> total
    }
  expect:
    status: completed
    values: {once: [5, 50], again: [50, 5], total: 55}

- name: futures/join-in-order
  plan: |
    async api n=3 -> f1
    async api n=1 -> f2
    join futures=[f2, f1] -> a
    async math add a=1 b=2 -> f3
    async math mul a=2 b=4 -> f4
    join futures="f3,f4" -> b
  tools:
    api: {replies: [{when: {n: 2}, raises: bad item}, {when: {n: 1}, returns: one}, {when: {n: 3}, returns: three}]}
  expect:
    status: completed
    values: {a: [one, three], b: [3, 8]}
    calls: {api: 2}

- name: futures/collected-in-a-loop-with-arguments-as-they-were
  plan: |
    set fs = []; set xs = []
    each n in [1, 2] {
      set xs += [n]
      async log v=xs -> f
      set fs += [f]
    }
    join futures=fs -> r
  tools:
    log: {}
  expect:
    status: completed
    values: {r: [{v: [1]}, {v: [1, 2]}]}

- name: futures/unjoined-failure-fails-the-run
  plan: |
    async api -> f; set after = 1
  tools:
    api: {replies: [{when: {}, raises: service down}]}
  expect:
    status: failed
    values: {after: 1}
    lines: [1]
    mentions: [service down]

- name: futures/stop-cancels
  plan: |
    async sleep ms=600000 -> f
    stop
  expect:
    status: stopped

- name: futures/single-name
  plan: |
    future delay=1 value=7 -> job
    join futures="job" -> r
  expect:
    status: completed
    values: {r: [7]}

- name: overlap/not-across-a-write
  plan: |
    save v=1
    look v=2 -> r
  tools:
    save: {replies: [{when: {}, raises: service down}]}
    look: {read_only: true}
  expect:
    status: failed
    unset: [r]
    calls: {look: 0}
    lines: [1]
    mentions: [service down]

- name: overlap/not-out-of-a-branch-or-loop
  plan: |
    src -> o
    if o.flag { look v=1 }
    each x in o.items { look v=2 }
  tools:
    src: {replies: [{when: {}, returns: {flag: false, items: []}}], read_only: true}
    look: {read_only: true}
  expect:
    status: completed
    calls: {src: 1, look: 0}

- name: future/returned-unjoined
  plan: |
    async sleep ms=1 -> f
    return [f]
  expect:
    status: failed
    mentions: [join]
