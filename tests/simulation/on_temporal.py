"""The trial of one seed on a Temporal server, in real time. The same model judges it as judges a run on SQLite."""

import asyncio
import random
from dataclasses import replace
from uuid import uuid4

from qplan import Limits
from qplan.durable.temporal import TemporalStore

from .generator import REAL, generate
from .model import predict
from .seeds import finding_of, judge, setup_for, with_review
from .tools import REGISTRY
from .trial import Stop, Trial

#: A run goes on when its client is cancelled. A new worker has to replay the run's history.
_STOPS = {"new worker": 4, "cancel": 2, "abort": 1}
_MOST_SECONDS = 100


class TemporalTrial(Trial):
    """The tools run in workers, which outlive the passes of the client."""

    def __init__(self, plan, setup, address):
        name = uuid4().hex
        super().__init__(plan, setup, TemporalStore(address, task_queue=name), run_id=name)
        self._process = super().new_process()
        self._address = address
        self._workers = []
        self._retired = None

    def new_process(self):
        return self._process

    def options(self, process):
        options = {"limits": Limits(call_timeout=self.plan.call_timeout), "output": process}
        options |= self.review_option(process)
        return options | ({"approver": process.approve} if self.setup.has_approver else {})

    def start_worker(self):
        """It takes the place of the one before, which ends its calls first."""
        before, self._retired = self._retired, asyncio.Event()
        self._workers.append(asyncio.ensure_future(self._serve(before, self._retired)))

    async def _serve(self, before, retired):
        layers = self.layers(self._process) if self.setup.has_layer else []
        own = TemporalStore(self._address, self.store.task_queue)  # One connection can serve a queue only once.
        async with await own.worker(REGISTRY, env={"process": self._process}, layers=layers):
            if before:
                before.set()
            await retired.wait()

    async def stop_workers(self):
        self._retired.set()
        for task in self._process.hung:
            task.cancel()  # A worker would wait 30 seconds for it.
        await asyncio.gather(*self._workers)

    def stop(self, kind, current):
        if kind == "new worker":
            self.start_worker()
        else:
            super().stop(kind, current)

    def check_pass(self, current, ending):
        """The tasks and resources here are the workers'."""

    async def may_go_on(self, ending):
        return ending != "aborted"


async def run_seed_on_temporal(seed, address, tally):
    """What the seed's trial found, or None."""
    plan, chance = generate(seed, REAL), random.Random(f"setups {seed}")
    kinds = chance.choices([*_STOPS], [*_STOPS.values()], k=chance.choice([0, 1, 2]))
    stops = tuple(Stop(kind, chance.randint(1, 20)) for kind in kinds)
    setup = replace(setup_for(plan, chance, durable=True), overlap=False, uses_resource=False, stops=stops)
    if seed % 2:
        setup = with_review(setup, chance)
    trial = TemporalTrial(plan, setup, address)
    trial.start_worker()
    try:
        async with asyncio.timeout(_MOST_SECONDS):
            await judge(trial, predict(plan), tally)
    except Exception as error:
        return finding_of(error, trial)
    finally:
        await trial.stop_workers()
    return None
