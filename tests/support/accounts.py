"""Real accounts, on a store of their own, for tests that have no scheduler."""

import contextlib

from proctor.models.account import Account
from proctor.rpc.access import Tokens
from proctor.scheduler.spending.accounts import AccountService
from proctor.scheduler.storage.opening import open_database
from proctor.scheduler.storage.store import Store
from proctor.settings import Settings
from proctor.tasks import TaskSet
from proctor.v1.run_pb2 import Run


class Bank:
    def __init__(self, settings, database, swarm):
        self.service, self.store = AccountService(Tokens(settings), database), Store(database, 60)
        self.database, self._swarm = database, swarm

    async def new_run(self, name, budget, submitter=""):
        run = Run(id=name, spec={"budget_usd": budget}, submitter=submitter)
        return (await self.store.create(run, run.spec, "", ""))[1]

    def account(self, run_id):
        """As one more worker would have it."""
        return Account(run_id, True, lambda request: self.service.Draw(request, None), self._swarm)


@contextlib.asynccontextmanager
async def bank(home, **more):
    settings = Settings(home=home, **more)
    with contextlib.closing(await open_database(settings)) as database:
        async with contextlib.aclosing(TaskSet()) as swarm:
            yield Bank(settings, database, swarm)
