- name: numbers/money-adds-up
  plan: |
    set sums = [0.7 + 0.1 == 0.8, sum([0.1, 0.2, 0.3]) == 0.6, str(1.1 * 3), str(1.15 - 1), str(5.3 % 0.2)]
    set cents = [floor(4.35 * 100), ceil(1.1 * 100), round(1.005 * 1000), round(10.5 * 1.19, 2), fixed(1.005, 2)]
  expect:
    status: completed
    values: {sums: [true, true, "3.3", "0.15", "0.1"], cents: [435, 110, 1005, 12.5, "1.01"]}

- name: numbers/a-quotient-that-does-not-end-does-not-show
  plan: |
    set share = 100 / 7
    set r = [share * 7 == 100, floor(share * 7), sum([share for i in range(7)]) == 100, str(share), str(-2 / 3)]
    set same = [2 / 6 == 1 / 3, 1 / 3 == 0.3333333333333333, 1 / 3 > 0.3333333333333333, len(unique([1 / 3, 2 / 6]))]
  expect:
    status: completed
    values:
      r: [true, 100, true, "14.285714285714286", "-0.6666666666666666"]
      same: [true, false, true, 1]

- name: numbers/a-literal-is-kept-whole-and-written-shortest
  plan: |
    set big = 98765432109876543.21
    set r = [str(big + 0.01), str(-98765432109876543.21), str(2.50), str(1 / 1073741824), str(3e21 * 2), str([big])]
  expect:
    status: completed
    values:
      r:
        - "98765432109876543.22"
        - "-98765432109876543.21"
        - "2.5"
        - "9.31322574615478515625e-10"
        - "6e+21"
        - "[98765432109876543.21]"

- name: numbers/read-digits-are-written-back-and-group-by-value
  plan: |
    json parse data='[{"p": 2.50}, {"p": 2.5}, {"p": 1.0}]' -> rows
    list group items=rows by="p" -> groups
    set prices = [row.p for row in rows]
    set r = ["${prices[0]}", str(prices), str(prices[0] * 1), len(unique(prices)), keys(groups), ["a", "b"][prices[2]]]
    set keyed = keys({(p): 1 for p in prices})
  expect:
    status: completed
    values:
      r: ["2.50", "[2.50,2.5,1.0]", "2.5", 2, ["2.5", "1"], b]
      keyed: ["2.5", "1"]

- name: numbers/the-math-module-is-decimal
  plan: |
    math add a=0.1 b="0.2" -> added
    math pow a=1.1 b=2 -> square
    math pow a=1.21 b=0.5 -> root
    math pow a=27 b=1 / 3 -> cube_root
    math pow a=2 b=0.5 -> endless
    math pow a=-10 b=-3 -> small
    math median arr=[0.1, 0.2] -> middle
    math sum arr="0.1 0.7" -> total
    math format value=12345678901234567.895 digits=2 thousands=true -> shown
    set r = [str(x) for x in [added, square, root, cube_root, endless, small, middle, total]]
  expect:
    status: completed
    values:
      r: ["0.3", "1.21", "1.1", "3", "1.4142135623730951", "-0.001", "0.15", "0.8"]
      shown: 12,345,678,901,234,567.90

- name: numbers/almost-whole-is-not-whole
  plan: |
    set at = 1 + 1e-25
    set item = ["a", "b"][at]
  expect:
    status: failed
    mentions: [whole number, "1.0000000000000000000000001"]

- name: numbers/leaving-the-range-is-an-error
  plan: |
    set x = 1.5
    while true { set x = x * x }
  expect:
    status: failed
    mentions: [beyond the range]

- name: numbers/a-value-that-waits-keeps-its-digits
  plan: |
    json parse data="[1.50, 12345678901234567.89]" -> read
    future delay=0.5 value=read + [1 / 3] -> f
    timeout ms=0.5 value=read -> late
    set read[0] = 0
    join futures=[f] -> joined
    set r = [str(joined[0][:2]), joined[0][2] * 3 == 1, str(late)]
  expect:
    status: completed
    values: {r: ["[1.50,12345678901234567.89]", true, "[1.50,12345678901234567.89]"]}
