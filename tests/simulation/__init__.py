"""A seeded simulation, which holds that every change happens once, or not at all.

    seed ─generator─▶ plan ─┬─ model ──────────────────▶ what must happen ─┬─ invariants
                            └─ qplan, tools and stops ─▶ what happened ────┘

| file | its job |
|---|---|
| `world.py` | The outside world: what each call does, and the ledger of all calls |
| `statements.py` | Each kind of statement: its text, and what it means |
| `model.py` | The rules on retries and doubts. It shares no code with qplan |
| `generator.py` | A random plan |
| `tools.py` | The modules through which a real run reaches the world |
| `machine.py` | An event loop, a clock and threads in virtual time |
| `trial.py` | A host and a person who take one run to its end, through crashes and other stops |
| `invariants.py` | What must hold afterwards |
| `allowances.py` | How often a plan may ask for one change, however the timing goes |
| `seeds.py`, `on_temporal.py` | The trials of one seed, on SQLite and on Temporal |
| `shrink.py` | Cuts a failing plan down |
"""
