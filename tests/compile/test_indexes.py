"""Searches of a list in a loop go through an index. They give the reference's values and errors, in fewer turns."""

import random

import pytest
from support.reference import Reference

from qplan import LimitExceeded, Limits, PlanFailed, RunStore, run_qplan, run_qplan_sync
from qplan.values import indexes, operators, to_json

POOLS = [
    [*range(9), 2.5, None],
    ["a", "A", "b", " b", "", "1", "1.0", "07", "true", None],
    [0, 1, 2, "1", "2.0", "a", 2.5, "2.5", True, False, None],
    [1, 7, "07", "a", [1], ["1"], {"a": 1}, None],
    [True, False, None, "a", "TRUE"],
    [5, 6, 7, 1200, 1.2, "a", "$5", "1,200"],
]
SEARCHES = [
    "set out = [[a.n, b.n] for a in left for b in right if a.k == b.k]",
    "set out = [b.n for a in left for b in right if b.j == a.j and (b.k == a.k) if b.n > 3]",
    "set out = [b.n for a in left for b in right if lower(trim(b.k ?? '')) == a.k]",
    "set out = [b.n for a in left for b in right if lower(b.k) == lower(a.k)]",
    "set out = [b.n for a in left for b in right if str(b?.k) == '${a.j}' and b.n == a.n + 1]",
    "set out = [b.n for a in left for b in right if b.n == -1 and b.k == 1 / a.k]",
    "set out = [b.n for a in left for b in right if b.k == b.j]",
    "set out = [b.n for a in left for b in right if b.K == a.k]",
    "set out = [a.n for a in left if a.k in [a.k for a in right]]",
    "set ks = [b.k for b in right] + [b.k for b in right]\nset out = [a.k not in ks for a in left]",
    "each a in left { set out += [{(b.n): 1 for b in right if b.k == a.k}]; set right += [a] }",
    "each a in left { set out += [len([b for b in right if b.k == a.k])]; if a.n % 9 == 0 { set right[0].k = a.j } }",
    "set seen = range(10, 110)\neach a in left { set old = seen; if a.k not in seen { set seen += [a.k] }\n"
    "set out += [len(old)] }",
    "set seen = range(10, 110)\neach a in left { set out += [a.k in seen]; set seen += [a.j]\n"
    "if a.n == 40 { set seen[100] = 'z'; set kept = seen; set seen = seen[:100] } }",
    # Keys that are worked out
    *(
        f"set out = [b.n for a in left for b in right if {key} == a.k]"
        for key in ("(b.none ?? 1)", "(b.k ?? true)", "b.k + 1", "b.k % 2", "b.k[:1]", "round(b.k, 0)", "b.k / 2")
    ),
    *(
        f"set out = [b.n for a in left for b in right if {key} == a.k]"
        for key in ("split(str(b.k), '.')[1]", "replace(b.k, ' ', '')", "max(b.k, 1)", "type(b.k)", "number(b.k) - 1")
    ),
    "set out = [[b.n for b in right if (b.k ?? 1) == a.k] + [0 for b in right if (b.k ?? true) == a.k] for a in left]",
    # Other tests before the equality
    "set out = [b.n for a in left for b in right if a.n < b.n and b.j != a.j and a.k == b.k]",
    "set out = [b.n for a in left for b in right if b.k >= a.j and b.n == a.n]",
    "set out = [b.n for a in left for b in right if a.k > 1 and b.k and not b.j and b.n == a.n]",
    "set out = [b.n for a in left for b in right if b.k != a.k and b.n == 50 - a.n]",
    # An `each` with a filter
    "each a in left { each b in right { if b.k == a.k { set out += [b.n] } }; set out += [b?.n] }",
    "each a in left { each b in right { if a.j == b.k and b.n > a.n { break } }; set out += [b?.n] }",
    "each a in left { each b in right -> ns { if b.k != a.k { continue }; yield b.n }; set out += ns }",
    "each a in left { set k = a.k; each b in right { if b.k == k { set k = b.j; set out += [b.n] } } }",
    "each a in left { each b in right { if b.n == a.n { set right += [b]; set out += [len([c for c in right\n"
    "if c.n == a.n])] } } }",
    # Lists and objects
    "each a in left + right + left { if [a.k, a.j] not in out { set out += [[a.k, a.j]] } }",
    "set ks = [{k: b.k, at: [b.n % 9]} for b in right]\nset out = [{at: [a.n % 9], k: a.k} in ks for a in left]",
    "set ps = [{p: [b.k, b.n]} for b in right]\nset out = [b for a in left for b in ps if b.p == [a.k, a.n]]",
    # Values that a loop does not change, and some that it does
    "set out = [a.k in [b.k ?? (1 / b.n) for b in right] + [a.j] for a in left]",
    "set out = [b.n for a in left for b in [c for c in right if c.j] if b.k == a.k]",
    "each a in left { if a.n > 46 { set out += [sum([b.k for b in right])] } }",
    "each a in left { each i in [1, 2] { set out += [max([b.n + a.n for b in right]), sum([i, len(out)])] } }",
    'each a in left { step id="s" { return n=a.n }; set out += [sum([s.n])] }',
    "set d = {}\neach a in left { set out += [a.k in keys(d)]; set d[str(a.j) + a.n % 3] = 1; set d[str(a.k)] = 1 }",
    "each a in left { set xs = unique([b.j for b in right]); set xs += [a.n]; set out += xs }",
]


def rows(rng, pool):
    """A doubtful value comes late, if at all, so that the search has its index by then."""
    early = rng.sample(pool, 3)
    return [{"n": n, "k": rng.choice(early if n < 45 else pool), "j": rng.choice(early)} for n in range(50)]


@pytest.mark.parametrize("search", SEARCHES)
def test_an_index_changes_no_value_and_no_error(search, monkeypatch):
    def outcome():
        try:
            return to_json(run_qplan_sync(plan, params=params).result)
        except PlanFailed as error:
            return str(error)

    plan = f"set out = []\n{search}\nreturn out"
    for seed in range(18):
        rng = random.Random(seed)
        params = {"left": rows(rng, POOLS[seed % 6]), "right": rows(rng, rng.choice([POOLS[seed % 6], *POOLS]))}
        indexed = outcome()
        with monkeypatch.context() as patch:
            patch.setattr(indexes, "_MOST_LISTS", 0)
            assert indexed == outcome(), seed
        if seed % 4:  # The reference is slow.
            continue
        reference = Reference(plan, params, {})
        status, line = reference.run()
        assert indexed == to_json(reference.result) if status == "completed" else indexed.startswith(f"line {line}")


@pytest.mark.parametrize(
    "search",
    [
        "return len([1 for a in xs for b in xs if a.id == b.id])",
        "return len([1 for a in xs for b in xs if b.kind == 'one' and lower(b.name) == lower(a.name)])",
        "return len([a for a in xs if a.name in [b.name for b in xs]])",
        "each a in xs -> found { yield [b for b in xs if b.id == str(a.id)][0] }\nreturn len(found)",
        "return len([1 for a in xs for b in xs if a.id <= b.id and b.kind and a.name == b.name])",
        "return len([a for a in xs if a.id + 1 in [b.id + 1 for b in xs]])",
        "return len([1 for a in xs for b in xs if (b.name ?? '')[4:] == str(a.id) and b.id + 1 > 0])",
        "return len([1 for a in xs for b in xs if b.id + 1 == a.id + 1])",
        "return len([a for a in xs if a.id <= max([b.id for b in xs])])",
        "return len([1 for a in xs for b in values({(c.name): c for c in xs}) if b == a])",
        "set n = 0\neach a in xs { each b in xs { if b.id == a.id { set n += 1 } } }\nreturn n",
        "set n = 0\neach a in xs { each b in xs { if b.id != a.id { continue }; set n += 1 } }\nreturn n",
    ],
)
def test_a_join_takes_turns_in_proportion_to_its_rows(search):
    xs = [{"id": n, "name": f"Row {n}", "kind": "one"} for n in range(1000)]
    assert run_qplan_sync(search, params={"xs": xs}, limits=Limits(iterations=10_000)).result == 1000


def test_a_growing_list_is_neither_searched_nor_copied_again_and_again(monkeypatch):
    lengths = []
    monkeypatch.setattr(indexes, "contains", lambda item, items: lengths.append(len(items)) or item in items)
    monkeypatch.setattr("qplan.values.changes.add", lambda a, b, joins: lengths.append(len(a)) or operators.add(a, b))
    plan = "set seen = []\neach i in range(3000) { set seen = seen + [i] if i not in seen else seen }\nreturn len(seen)"
    assert run_qplan_sync(plan).result == 3000
    assert 0 < sum(lengths) < 5000


@pytest.mark.parametrize(
    ("between", "key"),
    [("", "k"), ("set old = g", "k"), ("set old = l", "k"), ("", "i % 2"), ("", "len(l)"), ("", "6 / (5 - i)")],
)
def test_a_list_that_is_put_back_changes_nothing_else(between, key):
    loop = f"set k = str(i % 3)\nset l = g[k] ?? []\n{between}\nset l += [i]\nset g[{key}] = l\nset out += [str(old)]"
    plan = "set g = {}; set old = 0; set out = []\n"
    plan += f'step id="s" onError="continue" {{ each i in range(9) {{\n{loop}\n}} }}'
    reference = Reference(plan, {}, {})
    reference.run()
    assert run_qplan_sync(plan).to_dict() == reference.variables


def test_a_list_that_is_put_back_is_not_copied(monkeypatch):
    copies = []
    monkeypatch.setattr("qplan.values.changes.add", lambda a, b, joins: copies.append(a) or operators.add(a, b))
    plan = "set g = {}\neach i in range(90) { set l = g[i % 3] ?? []; set l += [i]; set g[i % 3] = l }\nreturn g['1']"
    assert (run_qplan_sync(plan).result, [each for each in copies if each]) == ([*range(1, 90, 3)], [])


@pytest.mark.parametrize("items", ["[1 for a in xs for b in xs if a == b]", "[len([b for b in xs]) for a in xs]"])
async def test_a_journal_that_counts_turns_gets_every_turn(items, tmp_path):
    plan = f'set xs = range(100)\nstep id="s" timeout=60000 {{ set n = len({items}) }}'
    assert (await run_qplan(plan, limits=Limits(iterations=2000))).get("n") == 100
    with pytest.raises(LimitExceeded):
        await run_qplan(plan, limits=Limits(iterations=2000), store=RunStore(tmp_path / "runs.db"))
