# Comments, strings, names, where a statement ends, and the header.

- name: syntax/bare-blocks-share-variables
  recorded: true
  plan: |
    step id="blocks" {
      {
        var 2 -> base
        { var base * 3 -> inner }
      }
      { }
      var inner + 1 -> outer
    }
  expect:
    status: completed
    values: {blocks: {base: 2, inner: 6, outer: 7}}

- name: syntax/three-comment-styles
  recorded: true
  plan: |
    # heading comment with a "quote and a { brace
    step id="bake" { // trailing comment
      /* spans lines
         var 1 -> hidden */
      var 180 /* degrees */ + 20 -> heat # oven
    }
  expect:
    status: completed
    values: {bake: {heat: 200}}

- name: syntax/both-quote-kinds
  recorded: true
  plan: |
    step id='quotes' {
      var "it's late" -> apostrophe
      var 'she said "go"' -> speech
      var {'lang': 'fi', "list": ['a', "b"]} -> mixed
    }
  expect:
    status: completed
    values: {quotes: {apostrophe: it's late, speech: she said "go", mixed: {lang: fi, list: [a, b]}}}

- name: syntax/multi-line-string
  recorded: true
  plan: |
    step id="write" {
      var "roses
      are red" -> poem
      var 1 -> after
    }
  expect:
    status: completed
    values: {poem: "roses\n  are red", after: 1}

- name: syntax/unicode-identifiers
  recorded: true
  plan: |
    step id="会計" {
      var 120 -> 単価
      var 3 -> größe
      var 単価 * größe -> сумма
      return 合計=сумма 메모="감사 🙂"
    }
  expect:
    status: completed
    values: {会計: {合計: 360, 메모: 감사 🙂}, größe: 3, сумма: 360}

- name: syntax/keywords-in-any-case
  recorded: true
  plan: |
    STEP id="tally" {
      var [1, 2, 3] -> marks
      var 0 -> total
      Each mark IN marks {
        IF mark > 1 AND Not mark == 3 { SET total = total + 10 } Else { Set total = total + 1 }
      }
      If total exists { RETURN total }
    }
  expect:
    status: completed
    values: {total: 12, tally: {total: 12}}

- name: syntax/more-names-starting-with-keywords
  recorded: true
  plan: |
    step id="planning" {
      var [4] -> eachDay
      var 0 -> settled
      each input in eachDay { set settled = input }
      var settled + 1 -> variance
      echo android=variance endless=true trueNorth=1 nullable=null -> returned
      return stopwatch=returned.android skipper=returned.endless jumper=settled breakfast=returned.nullable
    }
  expect:
    status: completed
    values: {planning: {stopwatch: 5, skipper: true, jumper: 4, breakfast: null}}

- name: syntax/names-are-case-sensitive
  recorded: true
  plan: |
    step id="cases" {
      var 1 -> rate
      var 2 -> Rate
      var rate + Rate -> _rate_2
    }
  expect:
    status: completed
    values: {cases: {rate: 1, Rate: 2, _rate_2: 3}}

- name: text/escapes
  plan: |
    set a = "x\ty\nz"
    set b = 'it\'s \"q\" \\ \u00e9'
    set c = "\d+\.\w"
    set d = "\${n} costs $5"
    set e = "\\n"
  expect:
    status: completed
    values: {a: "x\ty\nz", b: it's "q" \ é, c: \d+\.\w, d: '${n} costs $5', e: \n}

- name: text/interpolation-nested-quotes-and-braces
  plan: |
    set m = {"a b": 2, "}": "brace"}
    set a = "v=${m["a b"] * 2}"
    set b = '${m['}']}!'
    set c = "${"<${upper("x")}>"} ${ {k: 7}.k }"
  expect:
    status: completed
    values: {a: v=4, b: brace!, c: <X> 7}

- name: text/data-is-not-interpolated
  plan: |
    src -> t
    set secret = 1
    set s = "<${t}>"
  tools:
    src: {replies: [{when: {}, returns: '${secret}'}]}
  expect:
    status: completed
    values: {s: '<${secret}>'}

- name: text/comment-marks-inside-strings
  plan: |
    set a = "x // y # z /* w */; }" # a note with a " in it
    /* set a = "gone"
       set b = 0 */
    // it's not code {
  expect:
    status: completed
    values: {a: 'x // y # z /* w */; }'}
    unset: [b]

- name: text/continuation
  plan: |
    set n = 1 +
      2 *
      3
    echo a=n,
      b=[
        1, // the first one
        2,
      ]
      c={
        k: n > 5 and
          n < 9,
      }
      -> r
  expect:
    status: completed
    values: {r: {a: 7, b: [1, 2], c: {k: true}}}

- name: text/braces-and-else-on-next-line
  plan: |
    step id="pick"
      desc="Pick one"
      -> picked
    {
      if 1 > 2
      {
        set v = 1
      }
      else if 2 > 1
      {
        set v = 2
      }
      else { set v = 3 }
      return v
    }
  expect:
    status: completed
    values: {picked.v: 2, pick.v: 2}

- name: text/soft-keywords-as-variables
  plan: |
    set step = 1; set set = 2; set plan = 3; set stop = 4; set yield = 5; set fail = 6; set for = 7
    set order = step + set + plan + stop
    set notes = yield + fail + for
    set größe = [order + notes for index in [0]]
  expect:
    status: completed
    values: {order: 10, notes: 18, größe: [28]}

- name: text/reserved-words-as-arguments-keys-fields
  plan: |
    set x = {if: 1, in: 2, null: 3}
    echo a=x.if in=x.in if=x.null not=4 or=5 else=6 -> r
  expect:
    status: completed
    values: {r: {a: 1, in: 2, if: 3, not: 4, or: 5, else: 6}}

- name: text/fence-keeps-line-numbers
  plan: |
    ```qplan
    set total = 1
    set b = totl + 1
    ```
  expect:
    status: invalid
    lines: [3]
    mentions: [total]

- name: text/curly-quotes
  plan: |
    set a = 1
    set b = “hello”
  expect:
    status: invalid
    lines: [2]

- name: text/floor-division-is-not-a-comment
  plan: |
    set total = 120
    set pages = total // 50
  expect:
    status: invalid
    lines: [2]
    mentions: [floor(]

- name: text/prose-comment-after-expression
  plan: |
    set total = 120
    set pages = total / 60 // 60 rows a page
  expect:
    status: completed
    values: {pages: 2}

- name: text/dollar-in-a-pattern
  plan: |
    set p = "\$(\d+)"
  expect:
    status: completed
    values: {p: \$(\d+)}

- name: text/combining-marks
  plan: |
    var 1 -> नाम
    var नाम + 1 -> ชื่อ
  expect:
    status: completed
    values: {ชื่อ: 2}

- name: text/unclosed-quote
  plan: |
    set a = 1
    print "halfway
    set b = 2
  expect:
    status: invalid
    lines: [2]

- name: text/unclosed-list
  plan: |
    var [1, 2 -> sizes
  expect:
    status: invalid
    lines: [1]

- name: text/stray-brace
  plan: |
    set a = 1
    }
    set b = 2
  expect:
    status: invalid
    lines: [2]

- name: text/apostrophe-in-meta
  plan: |
    @title Bob's plan
    set a = 1
  expect:
    status: completed
    values: {a: 1}

- name: plan/block-with-all-meta
  recorded: true
  plan: |
    plan {
      @title "Morning digest"
      @summary "Builds one greeting"
      @version "2.1"
      @since "2024-03-09"
      step id="greet" { return line="Good morning" }
    }
  expect:
    status: completed
    values: {greet.line: Good morning}

- name: plan/meta-without-block-unquoted
  recorded: true
  plan: |
    @title Heartbeat
    @version 3
    step id="ping" { return ok=true }
  expect:
    status: completed
    values: {ping.ok: true}

- name: plan/params-unquoted-list
  recorded: true
  plan: |
    @params readings, limit
    step id="sift" {
      var 0 -> kept
      each reading in readings {
        if reading > limit { set kept = kept + 1 }
      }
    }
  params: {readings: [3, 18, 7, 22], limit: 10}
  expect:
    status: completed
    values: {kept: 2}

- name: plan/falsy-params-count-as-given
  recorded: true
  plan: |
    @params "budget,dryRun,memo,owner"
    step id="audit" {
      set budget = budget + 5
      return dryRun memo owner
    }
  params: {budget: 0, dryRun: false, memo: '', owner: null}
  expect:
    status: completed
    values: {audit: {dryRun: false, memo: '', owner: null}, budget: 5}
