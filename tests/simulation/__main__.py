"""Run in `tests/`: python -m simulation --runs N --from SEED [--jobs 2] [--temporal ADDRESS] [--shrink]"""

import asyncio
import gc
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import click

from .machine import virtual_time
from .seeds import run_seed
from .shrink import shrink

_BATCH = 50


def run_batch(seeds, temporal):
    """The findings by seed, and a count of what was done."""
    gc.set_threshold(50_000)  # Collecting at the usual rate takes a tenth of the time.
    tally = Counter()
    if temporal:
        from .on_temporal import run_seed_on_temporal

        findings = {seed: asyncio.run(run_seed_on_temporal(seed, temporal, tally)) for seed in seeds}
    else:
        with virtual_time():
            findings = {seed: run_seed(seed, tally) for seed in seeds}
    return {seed: finding for seed, finding in findings.items() if finding}, tally


@click.command()
@click.option("--runs", default=1000, help="How many seeds.")
@click.option("--from", "first", default=0, help="The first seed.")
@click.option("--jobs", default=1, help="How many processes.")
@click.option("--temporal", metavar="ADDRESS", help="Run on this Temporal server, in real time.")
@click.option("--shrink", "shrinks", is_flag=True, help="Cut each failing plan down, and show it with its ledger.")
def main(runs, first, jobs, temporal, shrinks):
    seeds = range(first, first + runs)
    size = 1 if temporal else _BATCH
    batches = [seeds[start : start + size] for start in range(0, runs, size)]
    tally, kinds = Counter(), Counter()
    with ProcessPoolExecutor(jobs) as processes:
        for findings, done in processes.map(partial(run_batch, temporal=temporal), batches):
            tally += done
            for seed, finding in findings.items():
                kinds[finding.kind] += 1
                if shrinks and not temporal:
                    with virtual_time():
                        finding = shrink(finding)
                print(f"seed {seed}: {finding}" if shrinks else f"seed {seed}: {finding.message}", flush=True)
    print(", ".join(f"{name}: {count:,}" for name, count in tally.most_common()))
    print(
        f"{kinds.total():,} of {runs:,} runs failed.", *(f"{kind}: {count:,}." for kind, count in kinds.most_common())
    )
    sys.exit(bool(kinds))


if __name__ == "__main__":
    main()
