# The standard modules.

- name: date/text-format-lengths
  recorded: true
  plan: |
    step id="widths" {
      date -> today
      date format="datetime" -> stamp
      date format="iso" -> exact
      string length text=today -> a
      string length text=stamp -> b
      string length text=exact -> c
      return plain=a datetime=b iso=c
    }
  expect:
    status: completed
    values: {widths: {plain: 10, datetime: 19, iso: 24}}

- name: date/object-and-epoch-are-plausible
  recorded: true
  plan: |
    step id="now" {
      date format="object" -> d
      date format="epochSec" -> seconds
      var "" -> hits
      if d.year > 2020 and d.month >= 1 and d.month <= 12 and d.day >= 1 { set hits = hits + "a" }
      if d.datetime == d.date + " " + d.time { set hits = hits + "b" }
      if seconds > 1600000000 and seconds < d.epochMs { set hits = hits + "c" }
    }
  expect:
    status: completed
    values: {hits: abc}

- name: echo/returns-its-arguments
  recorded: true
  plan: |
    step id="mirror" {
      echo msg="hi" n=2.5 on=true none=null list=[1, "x"] map={"k": 1} -> bundle
      echo -> nothing
    }
  expect:
    status: completed
    values: {bundle: {msg: hi, n: 2.5, 'on': true, none: null, list: [1, x], map: {k: 1}}, nothing: {}}

- name: file/read-unicode-text
  recorded: true
  plan: |
    step id="open" {
      file read path="notes/today.txt" -> content
    }
  files:
    notes/today.txt: |
      première ligne
      둘째 줄
  expect:
    status: completed
    values: {content: "première ligne\n둘째 줄\n"}

- name: file/write-creates-folders-and-overwrites
  recorded: true
  plan: |
    step id="save" {
      file write path="out/2024/log.txt" data="a longer first draft" -> status
      file op="write" path="out/2024/log.txt" data="final"
      file read path="./out/2024/log.txt" -> content
    }
  expect:
    status: completed
    values: {status: ok, content: final}

- name: file/computed-paths-in-loop
  recorded: true
  plan: |
    step id="ledger" {
      var ["jan", "feb"] -> months
      var 0 -> total
      each month in months {
        file read path=(month + ".txt") -> raw
        math sum arr=raw -> part
        set total = total + part
      }
    }
  files:
    jan.txt: |
      10 20
    feb.txt: |
      5,5
  expect:
    status: completed
    values: {total: 40}

- name: html/body-and-text
  recorded: true
  plan: |
    step id="page" {
      var '<html><body class="x"> <p>Open <b>daily</b></p> </body></html>' -> markup
      html body html=markup -> inside
      html text html=inside -> words
    }
  expect:
    status: completed
    values: {inside: <p>Open <b>daily</b></p>, words: Open daily}

- name: html/first-tag
  recorded: true
  plan: |
    step id="page" {
      var '<H2 id="a"> Tides </H2><h2>Winds</h2>' -> markup
      html tag html=markup tag="h2" -> heading
      html op="tag" html=markup tag="h5" -> absent
    }
  expect:
    status: completed
    values: {heading: Tides, absent: ''}

- name: json/parse-file-and-walk
  recorded: true
  plan: |
    step id="open" {
      file read path="repo.json" -> raw
      json parse data=raw -> doc
      var doc.owners[0].login -> owner
    }
  files:
    repo.json: |-
      {"owners": [{"login": "mei"}], "stars": 1e2, "fork": null}
  expect:
    status: completed
    values: {doc: {owners: [{login: mei}], stars: 100, fork: null}, owner: mei}

- name: json/stringify-compact-and-indented
  recorded: true
  plan: |
    step id="dump" {
      var {"zone": "Zürich", "at": [1, 2.0, 2.5], "off": null} -> place
      json stringify data=place -> compact
      json stringify data={"ids": [1]} space=2 -> pretty
    }
  expect:
    status: completed
    values: {compact: '{"zone":"Zürich","at":[1,2,2.5],"off":null}', pretty: "{\n  \"ids\": [\n    1\n  ]\n}"}

- name: json/set-by-path
  recorded: true
  plan: |
    step id="edit" {
      json op="set" data={"theme": "dark"} path="font.size" value=14 -> added
      json op="set" data='{"slots": [1, 2]}' path="slots.0" value=[9] -> replaced
    }
  expect:
    status: completed
    values: {added: {theme: dark, font: {size: 14}}, replaced: {slots: [[9], 2]}}

- name: json/keys-values-entries
  recorded: true
  plan: |
    step id="split" {
      var {"pears": 3, "apples": 5} -> crate
      json keys data=crate -> names
      json values data=crate -> amounts
      json entries data=crate -> pairs
    }
  expect:
    status: completed
    values: {names: [pears, apples], amounts: [3, 5], pairs: [[pears, 3], [apples, 5]]}

- name: math/four-operations
  recorded: true
  plan: |
    step id="calc" {
      math add a=1.5 b=2 -> plus
      math sub a=3 b=10 -> minus
      math mul a=6 b=7 -> times
      math div a=9 b=4 -> ratio
    }
  expect:
    status: completed
    values: {calc: {plus: 3.5, minus: -7, times: 42, ratio: 2.25}}

- name: math/numeric-text-operands
  recorded: true
  plan: |
    step id="calc" {
      math add a="40" b="2" -> plus
      math mul a=" 2.5 " b="-2" -> times
    }
  expect:
    status: completed
    values: {calc: {plus: 42, times: -5}}

- name: math/average
  recorded: true
  plan: |
    step id="calc" {
      math avg arr=[2, 3, 7, 2] -> fromList
      math avg arr="10 20" -> fromText
    }
  expect:
    status: completed
    values: {calc: {fromList: 3.5, fromText: 15}}

- name: sleep/result-text
  recorded: true
  plan: |
    step id="rest" {
      var 5 -> pause
      sleep ms=pause -> nap
      sleep -> instant
    }
  expect:
    status: completed
    values: {nap: slept 5ms, instant: slept 0ms}

- name: string/lower-upper-trim
  recorded: true
  plan: |
    step id="clean" {
      string lower text="ÉCOLE Nord" -> small
      string upper text="café 7" -> big
      string trim text="   two words  " -> bare
    }
  expect:
    status: completed
    values: {clean: {small: école nord, big: CAFÉ 7, bare: two words}}

- name: string/replace-single-occurrence
  recorded: true
  plan: |
    step id="edit" {
      string replace text="v1.2" search="." replace="-" -> swapped
      string replace text="draft copy" search="draft " -> removed
      string replace text="same" search="zz" replace="y" -> untouched
    }
  expect:
    status: completed
    values: {edit: {swapped: v1-2, removed: copy, untouched: same}}

- name: string/join
  recorded: true
  plan: |
    step id="glue" {
      string join arr=["x", 2, true] -> byComma
      string join arr="[10, 20]" sep=" + " -> fromText
      string join arr=[] sep="-" -> fromEmpty
    }
  expect:
    status: completed
    values: {glue: {byComma: 'x,2,true', fromText: 10 + 20, fromEmpty: ''}}

- name: string/includes-and-length
  recorded: true
  plan: |
    step id="look" {
      string includes text="Harbour view" search="our" -> yes
      string includes text="Harbour view" search="harbour" -> no
      string length text="한글 ok" -> size
      string length text=2048 -> digits
    }
  expect:
    status: completed
    values: {look: {'yes': true, 'no': false, size: 5, digits: 4}}

- name: time/default-shape-and-epoch
  recorded: true
  plan: |
    step id="now" {
      time -> clock
      string split text=clock sep=":" -> pieces
      var pieces.length -> parts
      time format="epochMs" -> millis
      time format="object" -> t
      var "" -> hits
      if millis > 1600000000000 { set hits = hits + "a" }
      if t.hour < 24 and t.minute < 60 and t.second < 61 { set hits = hits + "b" }
    }
  expect:
    status: completed
    values: {parts: 3, hits: ab}

- name: timeout/gives-value-or-null
  recorded: true
  plan: |
    step id="waited" {
      timeout ms=2 value={"ok": true} -> withValue
      timeout ms="3" -> without
    }
  expect:
    status: completed
    values: {waited: {withValue: {ok: true}, without: null}}
