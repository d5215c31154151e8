"""`trust`: a person's consent that a repository's checks may run outside the sandbox."""

from collections.abc import Sequence
from typing import NamedTuple

from codex_workflow.engine.caller import Caller
from codex_workflow.engine.presenting import present
from codex_workflow.engine.runtime.locked import when_unlocked
from codex_workflow.engine.runtime.supervisor import Supervisor
from codex_workflow.engine.services import Services
from codex_workflow.engine.sessions import access
from codex_workflow.review.declared import real_command
from codex_workflow.review.rules import settings_at
from codex_workflow.settings_files import PROJECT_FILE
from codex_workflow.workflow.checks import UNREADABLE
from codex_workflow.workflow.consent import question_about_trust
from codex_workflow.workflow.record import Workflow
from codex_workflow.workflow.text import listed
from codex_workflow.workspace.masking.masker import masked_text
from codex_workflow_protocol.errors import WorkflowError
from codex_workflow_protocol.params import DecideParams, TrustParams
from codex_workflow_protocol.views import NamedCommand, Trust, View


class _Command(NamedTuple):
    name: str
    real: str
    shown: str


async def trust(supervisor: Supervisor, caller: Caller, params: TrustParams) -> Trust:
    """Anyone may take trust back, since that loosens nothing."""
    services, store = supervisor.services, supervisor.services.store
    if not params.revoke:
        caller.require_person("let checks run outside the sandbox")
    root, repository, *_ = await services.offload(services.workspaces.project_at, params.cwd)
    commands = await services.offload(
        _known_commands, services, root, store.records.recent(root=root, limit=1)
    )
    names = list(dict.fromkeys(each.name for each in commands))
    if unknown := [name for name in params.names if name not in names]:
        known = f"It has {listed(names, 20)}." if names else ""
        raise WorkflowError(
            "invalid_params", f"This project has no check {unknown[0][:60]!r}. {known}".strip()
        )
    if not (commands or params.revoke):
        raise WorkflowError(
            "invalid_params", f"There are no checks to trust. Declare them in {PROJECT_FILE}."
        )
    chosen = [each.real for each in commands if each.name in (params.names or names)]

    def write() -> None:
        with store.db.transaction():
            if not params.revoke:
                store.trusted.add(repository, chosen)
            elif params.names:
                store.trusted.remove(repository, chosen)
            else:
                store.trusted.remove_all(repository)

    await when_unlocked(write)
    trusted: list[NamedCommand] = []
    sandboxed: list[NamedCommand] = []
    for each in commands:
        side = trusted if store.trusted.has(repository, each.real) else sandboxed
        side.append(NamedCommand(name=each.name, command=each.shown))
    return Trust(trusted=tuple(trusted), sandboxed=tuple(sandboxed))


async def trust_blocking(supervisor: Supervisor, caller: Caller, params: DecideParams) -> View:
    """Trusts the checks that block one workflow. An agent needs the user's consent."""
    services, store = supervisor.services, supervisor.services.store
    record = access.find(services, caller, params, params.workflow_id)
    if not (commands := await services.offload(_blocking, services, record)):
        raise WorkflowError("wrong_phase", "No check blocks this workflow, so there is nothing to trust.")
    repository, real = record.site.repository, [each.real for each in commands]
    question = question_about_trust(repository, {each.name: each.shown for each in commands}, real)
    if not (caller.person or caller.consent == question.terms):
        raise question

    def write() -> None:
        with store.db.transaction():
            store.trusted.add(repository, real)

    await when_unlocked(write)
    view = await present(services, record)
    return (
        view.but(next="The checks are trusted. Ask for the review again.") if view.action == "fix" else view
    )


def _known_commands(services: Services, root: str, latest: Sequence[Workflow]) -> list[_Command]:
    """The commands of HEAD and of the working files, and any older ones that block the latest workflow."""
    workspaces = services.workspaces
    commands = []
    for tree in (workspaces.base(root, None), None):  # None stands for the working files
        checks = settings_at(workspaces, services.settings, root, tree).checks
        commands += [_Command(name, check.run, masked_text(check.run)) for name, check in checks.items()]
    for record in latest:
        commands += _blocking(services, record)
    return [each for each in dict.fromkeys(commands) if each.real != UNREADABLE]


def _blocking(services: Services, record: Workflow) -> list[_Command]:
    checks = services.settings.under(record.rules.in_force).checks
    names = [entry.cause for entry in record.ledger.open_checks]
    return [
        _Command(name, real_command(services.workspaces, record, name, check.run), masked_text(check.run))
        for name, check in checks.items()
        if name in names and check.run != UNREADABLE
    ]
