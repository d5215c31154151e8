"""The store's tables, over one connection."""

import time
from collections.abc import Callable
from pathlib import Path

from codex_workflow.store.database import Database
from codex_workflow.store.findings import Findings
from codex_workflow.store.leases import Leases
from codex_workflow.store.outbox import Outbox
from codex_workflow.store.owners import LockFileOwners, Owners
from codex_workflow.store.passes import Passes
from codex_workflow.store.presence import Presence
from codex_workflow.store.records import Records
from codex_workflow.store.trusted import Trusted
from codex_workflow.store.usage import UsageLog


class Store:
    def __init__(
        self,
        state_dir: Path,
        owners: Owners | None = None,
        now: Callable[[], float] = time.time,
        read_only: bool = False,
    ) -> None:
        self.now = now
        self.db = Database(state_dir, read_only)
        self.owners = owners or LockFileOwners(state_dir)
        self.passes, self.findings = Passes(self.db), Findings(self.db)
        self.records = Records(self.db, now, self.passes, self.findings)
        self.leases = Leases(self.db, self.owners, now)
        self.outbox = Outbox(self.db)
        self.trusted = Trusted(self.db)
        self.usage = UsageLog(self.db)
        self.presence = Presence(self.db, self.owners)

    def close(self) -> None:
        self.db.close()
        self.owners.close()
