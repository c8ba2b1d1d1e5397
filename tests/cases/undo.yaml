- name: undo/each-completion-has-its-own-variables
  plan: |
    set seen = []
    each n in [1, 2] {
      set seen += [n]
      step id="s" { return twice=n * 2 }
      undo { file append path="log" data="${seen} ${s.twice};" }
    }
    set seen[0] = 9
    set x = 1 / 0
  files: {log: ""}
  expect: {status: failed, files: {log: "[1,2] 4;[1] 2;"}, lines: [8]}

- name: undo/nested-parts-see-the-same-variables
  plan: |
    set n = 1
    step id="s" { } undo { step id="t" timeout=60000 { parallel each x in [0] { file append path="log" data="${n};" } } }
    set n = 2
    fail "no"
  files: {log: ""}
  expect: {status: failed, files: {log: "1;"}}

- name: undo/what-it-sets-is-its-own
  plan: |
    set n = 1
    step id="outer" onError="continue" {
      step id="a" { } undo { file append path="log" data="${n};" }
      step id="b" { } undo { set n = 5; file append path="log" data="${n};" }
      fail "no"
    }
  files: {log: ""}
  expect: {status: completed, files: {log: "5;1;"}, values: {n: 1, outer.error.message: 'no'}}

- name: undo/its-own-replaces-those-inside
  plan: |
    step id="a" { step id="b" { } undo { file append path="log" data="b;" } } undo { file append path="log" data="a;" }
    step id="c" { step id="d" { } undo { file append path="log" data="d;" } }
    step id="e" { step id="f" { } undo { file append path="log" data="f;" }; fail "no" } undo { file append path="log" data="e;" }
  files: {log: ""}
  expect: {status: failed, files: {log: "f;d;a;"}}

- name: undo/only-an-end-or-a-return-completes
  plan: |
    each n in range(5) {
      step id="s" onError="continue" {
        if n == 0 { skip }
        if n == 1 { continue }
        if n == 2 { return }
        if n == 3 { fail "no" }
      } undo { file append path="log" data="${n};" }
    }
    fail "no"
  files: {log: ""}
  expect: {status: failed, files: {log: "4;2;"}}

- name: undo/at-most-once
  plan: |
    step id="outer" onError="jump=last" { step id="a" { } undo { file append path="log" data="a;" }; fail "first" }
    step id="last" { file append path="log" data="last;"; fail "second" }
  files: {log: ""}
  expect: {status: failed, files: {log: "a;last;"}}

- name: undo/for-an-ignored-branch-only
  plan: |
    parallel each n in [1, 2] errors=bad {
      step id="s" { } undo { file append path="log" data="${n};"; fail "stuck" }
      if n == 2 { fail "no" }
    }
    set told = "stuck" in bad[0].error.message
  files: {log: ""}
  expect: {status: completed, files: {log: "2;"}, values: {told: true}}

- name: undo/after-a-future-that-was-never-joined
  plan: |
    step id="s" { } undo { file append path="log" data="s;" }
    async file read path="absent" -> f
  files: {log: ""}
  expect: {status: failed, files: {log: "s;"}}

- name: undo/after-a-timeout
  plan: |
    step id="outer" timeout=200 onError="continue" { step id="s" { } undo { file append path="log" data="s;" }; sleep ms=60000 }
  files: {log: ""}
  expect: {status: completed, files: {log: "s;"}}

- name: undo/none-after-a-denial
  plan: |
    step id="s" { } undo { file append path="log" data="s;" }
    set path = "../elsewhere"
    file read path=path -> text
  files: {log: ""}
  expect: {status: failed, files: {log: ""}}

- name: undo/a-function-cannot-stop-it
  plan: |
    def quit() { stop }
    step id="a" { } undo { file append path="log" data="a;" }
    step id="b" { } undo { quit }
    fail "no"
  files: {log: ""}
  expect: {status: failed, files: {log: "a;"}, mentions: [cannot leave an undo]}

- name: undo/return-cannot-leave
  plan: |
    step id="o" { each n in [1] -> xs { yield 0; step id="s" { } undo { return } } }
  expect: {status: invalid, mentions: [cannot leave an undo]}

- name: undo/stop-cannot-leave
  plan: |
    step id="o" { each n in [1] -> xs { yield 0; step id="s" { } undo { stop } } }
  expect: {status: invalid, mentions: [cannot leave an undo]}

- name: undo/skip-cannot-leave
  plan: |
    step id="o" { each n in [1] -> xs { yield 0; step id="s" { } undo { skip } } }
  expect: {status: invalid, mentions: [cannot leave an undo]}

- name: undo/break-cannot-leave
  plan: |
    step id="o" { each n in [1] -> xs { yield 0; step id="s" { } undo { break } } }
  expect: {status: invalid, mentions: [cannot leave an undo]}

- name: undo/continue-cannot-leave
  plan: |
    step id="o" { each n in [1] -> xs { yield 0; step id="s" { } undo { continue } } }
  expect: {status: invalid, mentions: [cannot leave an undo]}

- name: undo/yield-cannot-leave
  plan: |
    step id="o" { each n in [1] -> xs { yield 0; step id="s" { } undo { yield 1 } } }
  expect: {status: invalid, mentions: [cannot leave an undo]}

- name: undo/jump-cannot-leave
  plan: |
    step id="o" { each n in [1] -> xs { yield 0; step id="s" { } undo { jump to="o" } } }
  expect: {status: invalid, mentions: [cannot leave an undo]}

- name: undo/no-jump-enters
  plan: |
    jump to="inner"
    step id="s" { } undo { step id="inner" { } }
  expect: {status: invalid, mentions: [inside a loop]}

- name: undo/reads-nothing-later
  plan: |
    step id="s" { } undo { print later }
    set later = 1
  expect: {status: invalid, mentions: [later]}

- name: undo/sets-nothing-for-the-plan
  plan: |
    step id="s" { } undo { set own = 1 }
    print own
  expect: {status: invalid, mentions: [own]}

- name: undo/follows-a-step
  plan: |
    if true { } undo { print 1 }
  expect: {status: invalid, mentions: [after a step]}

- name: undo/keeps-a-function-out-of-expressions
  plan: |
    def f() { step id="s" { } undo { } }
    set x = f()
  expect: {status: invalid, mentions: [cannot stand in an expression]}
