# Errors at run time, and the policies that handle them.

- name: onerror/continue-keeps-partial-variables
  recorded: true
  plan: |
    step id="fetch" onError="continue" {
      var true -> attempted
      file read path="absent.txt" -> body
      var true -> parsed
    }
    step id="wrap" { var "went on" -> wrapped }
  expect:
    status: completed
    values: {attempted: true, wrapped: went on}
    unset: [fetch, body, parsed]

- name: onerror/continue-then-test-step-exists
  recorded: true
  plan: |
    step id="defaults" { var "light" -> theme }
    step id="prefs" onError="continue" {
      file read path="prefs.json" -> raw
    }
    step id="choose" {
      if prefs NOT_EXISTS { set theme = "system" }
    }
  expect:
    status: completed
    values: {theme: system}

- name: onerror/parent-continue-catches-child
  recorded: true
  plan: |
    step id="init" { var "" -> trail }
    step id="outer" onError="continue" {
      step id="inner" {
        set trail = trail + "a"
        json parse data="{broken" -> doc
      }
      set trail = trail + "b"
    }
    step id="last" { set trail = trail + "c" }
  expect:
    status: completed
    values: {trail: ac}

- name: onerror/child-policy-wins-over-parent
  recorded: true
  plan: |
    step id="init" { var "" -> trail }
    step id="outer" onError="jump=rescue" {
      step id="inner" onError="continue" { file read path="absent.txt" }
      set trail = trail + "a"
    }
    step id="middle" { set trail = trail + "b" }
    step id="rescue" { set trail = trail + "c" }
  expect:
    status: completed
    values: {trail: abc}

- name: onerror/retry-unused-after-success
  recorded: true
  plan: |
    step id="init" { var 0 -> tries }
    step id="dial" onError="retry=5" {
      set tries = tries + 1
    }
  expect:
    status: completed
    values: {tries: 1}

- name: onerror/retry-exhausted-inside-continue
  recorded: true
  plan: |
    step id="init" { var 0 -> tries }
    step id="guard" onError="continue" {
      step id="dial" onError="retry=3" {
        set tries = tries + 1
        file read path="busy.txt" -> line
      }
    }
  expect:
    status: completed
    values: {tries: 4}
    unset: [dial]

- name: onerror/retry-budget-renews-each-iteration
  recorded: true
  plan: |
    step id="batch" {
      var ["north", "south"] -> regions
      var 0 -> calls
      each region in regions {
        var 0 -> tries
        step id="sync" onError="retry=1" {
          set calls = calls + 1
          set tries = tries + 1
          if tries == 1 { file read path="busy.txt" }
        }
      }
    }
  expect:
    status: completed
    values: {calls: 4}

- name: onerror/jump-to-handler-then-onward
  recorded: true
  plan: |
    step id="charge" onError="jump=refund" {
      file read path="card.txt" -> receipt
    }
    step id="ship" { var true -> shipped }
    step id="refund" { return amount=25 }
    step id="close" { var true -> closed }
  expect:
    status: completed
    values: {refund: {amount: 25}, closed: true}
    unset: [charge, shipped, receipt]

- name: onerror/jump-backward-repairs
  recorded: true
  plan: |
    step id="init" { var 0 -> passes }
    step id="prepare" {
      set passes = passes + 1
      if passes == 2 { file write path="state.txt" data="ready" }
    }
    step id="load" onError="jump=prepare" {
      file read path="state.txt" -> content
    }
  expect:
    status: completed
    values: {passes: 2, load.content: ready}

- name: onerror/stop-is-not-an-error
  recorded: true
  plan: |
    step id="init" { var 0 -> tries }
    step id="guard" onError="continue" {
      step id="work" onError="retry=2" {
        set tries = tries + 1
        stop
      }
    }
    step id="after" { var 1 -> later }
  expect:
    status: stopped
    values: {tries: 1}
    unset: [later]

- name: errors/retry-repeats-the-whole-step
  plan: |
    set tries = 0
    step id="s" onError=retry=2 { set tries += 1; log v=tries; api -> r }
    set e = s.error ?? "none"
  tools:
    api: {replies: [{when: {}, raises: busy, times: 2}, {when: {}, returns: ok}]}
    log: {}
  expect:
    status: completed
    values: {tries: 3, r: ok, e: none}
    calls: {api: 3, log: 3}

- name: errors/retries-run-out
  plan: |
    step id="s" onError="retry=2" backoff=5 {
      api -> r
    }
  tools:
    api: {replies: [{when: {}, raises: busy, times: 3}, {when: {}, returns: ok}]}
  expect:
    status: failed
    unset: [r]
    calls: {api: 3}
    lines: [2]
    mentions: [busy]

- name: errors/retry-then-jump
  plan: |
    step id="s" onError="retry=1,jump=rescue" { api }
    log v=1
    step id="rescue" { return from=s.error.module }
    set after = 1
  tools:
    api: {replies: [{when: {}, raises: service down}]}
    log: {}
  expect:
    status: completed
    values: {rescue.from: api, after: 1}
    calls: {api: 2, log: 0}

- name: errors/nested-retries-multiply
  plan: |
    step id="outer" onError="retry=1,continue" {
      step id="inner" onError="retry=2" { api }
    }
  tools:
    api: {replies: [{when: {}, raises: service down}]}
  expect:
    status: completed
    values: {outer.error.module: api, outer.error.line: 2}
    calls: {api: 6}

- name: errors/error-is-fresh-each-turn
  plan: |
    each n in [1, 2, 3] -> out {
      step id="s" onError="continue" { api n=n -> v }
      yield "failed" if s.error EXISTS else v
    }
  tools:
    api: {replies: [{when: {n: 2}, raises: bad item}, {when: {n: 1}, returns: one}, {when: {n: 3}, returns: three}]}
  expect:
    status: completed
    values: {out: [one, failed, three]}

- name: errors/retry-count-is-fresh-each-turn
  plan: |
    each n in [1, 2] { step id="s" onError="retry=1,continue" { api n=n } }
  tools:
    api: {replies: [{when: {}, raises: service down}]}
  expect:
    status: completed
    calls: {api: 4}

- name: errors/timeout-applies-to-each-try
  plan: |
    set tries = 0
    step id="s" timeout=300 onError="retry=1" {
      set tries += 1
      sleep ms=20000 if tries == 1 else 1
      set finished = tries
    }
  expect:
    status: completed
    values: {tries: 2, finished: 2}

- name: errors/jump-back-as-a-policy
  plan: |
    set logins = 0
    step id="login" { set logins += 1 }
    step id="fetch" onError=jump=login { api -> r }
    set e = fetch.error ?? "none"
  tools:
    api: {replies: [{when: {}, raises: busy, times: 2}, {when: {}, returns: ok}]}
  expect:
    status: completed
    values: {logins: 3, r: ok, e: none}

- name: errors/failed-step-has-no-result
  plan: |
    step id="s" onError="continue" { fail "no" }
    set r = [s NOT_EXISTS, s.error.message]
  expect:
    status: completed
    values: {r: [true, 'no']}

- name: errors/retry-zero
  plan: |
    step id="s" onError="retry=0" { log v=1; fail "no" }
  tools:
    log: {}
  expect:
    status: failed
    calls: {log: 1}

- name: failed/missing-file
  recorded: true
  plan: |
    step id="load" onError="fail" {
      var 1 -> before
      file read path="absent.txt" -> content
    }
    step id="next" { var 2 -> after }
  expect:
    status: failed
    values: {before: 1}
    unset: [after, content]

- name: failed/retries-exhausted
  recorded: true
  plan: |
    step id="init" { var 0 -> tries }
    step id="dial" onError="retry=2" {
      set tries = tries + 1
      file read path="busy.txt"
    }
    step id="next" { var 2 -> after }
  expect:
    status: failed
    values: {tries: 3}
    unset: [after]

- name: failed/malformed-json
  recorded: true
  plan: |
    step id="load" {
      file read path="bad.json" -> raw
      json parse data=raw -> doc
    }
  files:
    bad.json: |-
      {"open": 
  expect:
    status: failed

- name: failed/each-over-number
  recorded: true
  plan: |
    @params "pages"
    step id="walk" {
      each page in pages { print page }
    }
  params: {pages: 3}
  expect:
    status: failed|invalid

- name: failed/join-on-plain-value
  recorded: true
  plan: |
    step id="jobs" {
      future delay=1 value=1 -> f1
      var 2 -> f2
      join futures="f1,f2" -> results
    }
  expect:
    status: failed|invalid

- name: fail/message-is-an-expression
  plan: |
    src -> n
    if n > 2 { fail "too many: ${n}" }
    log v=n
  tools:
    src: {replies: [{when: {}, returns: 3}]}
    log: {}
  expect:
    status: failed
    values: {n: 3}
    calls: {log: 0}
    lines: [2]
    mentions: ['too many: 3']
