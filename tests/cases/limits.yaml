# Limits and permissions.

- name: limits/iterations-pass-the-policy
  plan: |
    step id="s" onError="retry=1,continue" { log v=1; set n = 0; while n >= 0 { set n += 1 } }
    set after = 1
  options: {limits: {iterations: 1000}}
  tools:
    log: {}
  expect:
    status: failed
    unset: [after]
    calls: {log: 1}
    lines: [1]
    mentions: [iterations]

- name: limits/jumps-count
  plan: |
    src -> go
    step id="a" { if go { jump to="a" } }
  options: {limits: {iterations: 1000}}
  tools:
    src: {replies: [{when: {}, returns: true}]}
  expect:
    status: failed
    lines: [2]
    mentions: [iterations]

- name: limits/just-under
  plan: |
    set n = 0
    each i in range(990) { set n += 1 }
    log v=1; log v=2; log v=3
  options: {limits: {iterations: 1000, calls: 3}}
  tools:
    log: {}
  expect:
    status: completed
    values: {n: 990}
    calls: {log: 3}

- name: limits/calls
  plan: |
    src -> n
    each i in range(n) { log v=i }
  options: {limits: {calls: 5}}
  tools:
    src: {replies: [{when: {}, returns: 10}]}
    log: {}
  expect:
    status: failed
    calls: {log: 4}
    lines: [2]
    mentions: [calls]

- name: limits/huge-range-before-memory
  plan: |
    src -> n
    set xs = range(n)
  tools:
    src: {replies: [{when: {}, returns: 1000000000000}]}
  expect:
    status: failed
    lines: [2]
    mentions: [value_size]

- name: limits/file-read
  plan: |
    src -> p
    file read path=p -> text
  options: {limits: {value_size: 100}}
  files:
    big.txt: |-
      01234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789
  tools:
    src: {replies: [{when: {}, returns: big.txt}]}
  expect:
    status: failed
    lines: [2]
    mentions: [value_size]

- name: limits/call-timeout-spares-a-sleep
  plan: |
    sleep ms=300
    set after = 1
  options: {limits: {call_timeout: 0.1}}
  expect:
    status: completed
    values: {after: 1}

- name: limits/depth
  plan: |
    set x = [[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]
  expect:
    status: invalid
    lines: [1]
    mentions: [depth]

- name: limits/nested-parallel-each-under-a-small-limit
  plan: |
    parallel each a in [1, 2, 3] -> grid {
      parallel each b in [10, 20] -> row { log v=a * b -> r; yield r.v }
      yield row
    }
  options: {limits: {concurrency: 2}}
  tools:
    log: {}
  expect:
    status: completed
    values: {grid: [[10, 20], [20, 40], [30, 60]]}
    calls: {log: 6}

- name: permissions/working-folder-is-open
  plan: |
    file read path="in.txt" -> text
    file write path="out/deep/copy.txt" data=upper(text)
    file append path="out/deep/copy.txt" data="!"
    file read path="./out/deep/../deep/copy.txt" -> back
  files:
    in.txt: |-
      hello
  expect:
    status: completed
    values: {back: HELLO!}

- name: permissions/literal-hidden-file
  plan: |
    log v=1
    file read path=".env" -> s
  files:
    .env: |-
      MODE=test
  tools:
    log: {}
  expect:
    status: invalid
    calls: {log: 0}
    lines: [2]
    mentions: [--allow-read]

- name: permissions/denial-passes-the-policy
  plan: |
    step id="s" onError="retry=2,continue" {
      src -> p
      file read path=p -> text
    }
    set after = 1
  files:
    .env: |-
      MODE=test
  tools:
    src: {replies: [{when: {}, returns: ./.env}]}
  expect:
    status: failed
    unset: [text, after]
    calls: {src: 1}
    lines: [3]
    mentions: [--allow-read]

- name: permissions/missing-file-is-an-ordinary-error
  plan: |
    step id="s" onError="continue" { file read path="absent.txt" -> text }
  expect:
    status: completed
    values: {s.error.module: file}
    unset: [text]
