"""Finds hosts that still run the version from before an upgrade. Their server refuses newer arguments."""

from pathlib import Path

import codex_workflow
from codex_workflow.hosts.install.launch import NAME, Launch
from codex_workflow.system.process_list import users_processes


def old_server_warnings() -> list[str]:
    """Older versions leave no record of themselves, so an old server is one that is older than our files."""
    upgraded_at = Path(codex_workflow.__file__).stat().st_mtime
    serving = " ".join((*Launch.here().command, "serve"))
    processes = {process.pid: process for process in users_processes()}
    parents = {
        process.parent
        for process in processes.values()
        if serving in process.command_line and process.started_by < upgraded_at
    }
    return [
        f"Process {host.pid} ({host.command_line[:60]}) still runs {NAME} as it was before the last upgrade. "
        "Restart that program."
        for host in processes.values()
        if host.pid in parents
    ]
