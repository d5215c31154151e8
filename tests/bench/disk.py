"""What many reviews leave on the disk."""

import os
from contextlib import suppress
from pathlib import Path
from statistics import mean

from tests.bench.measuring import expect
from tests.bench.projects import Project
from tests.bench.rows import figure, verdict

_STEP = 100  # reviews
_FILES, _CHANGED = 200, 10
_LEVEL = 1.05  # copies and snapshots are cleared in batches, so two hundreds never have quite the same mean
_BOUNDED = ("Copies", "Snapshots")


def disk(lab, runs):
    project, bridge = Project(lab, _FILES, bulky=True), lab.bridge()
    sizes = []
    for number in range(3 * _STEP):
        line = project.edit(_CHANGED, first=number % (_FILES // _CHANGED))
        view = lab.review(bridge, line, repo=project.repo, session="agent")
        expect((view["reviewCycles"], len(view["coverage"]["reviewed"])) == (1, _CHANGED), view)
        project.repo.commit()
        sizes.append(_sizes(lab))
    for part in sizes[0]:
        series = [each[part] for each in sizes]
        expect(series[-1], f"{part}: no files were found")
        second, third = mean(series[_STEP:-_STEP]), mean(series[-_STEP:])
        yield (
            part,
            *(figure(size / 1e6, "MB") for size in series[_STEP - 1 :: _STEP]),
            figure((third - second) / _STEP / 1000, "kB"),
            verdict(third <= _LEVEL * second) if part in _BOUNDED else "",
        )


def _sizes(lab):
    state, codex = lab.state_dir, Path(lab.env["CODEX_HOME"])
    copies, snapshots = _bytes(state / "copies"), _bytes(state / "snapshots")
    threads = _bytes(codex / "sessions") + _bytes(codex / "archived_sessions")
    return {
        "Copies": copies,
        "Snapshots": snapshots,
        "The store and the log": _bytes(state, but=("copies", "snapshots")),
        "Codex's thread files": threads,
        "The rest of Codex's home, with its databases": _bytes(codex, but=("sessions", "archived_sessions")),
    }


def _bytes(top, but=()):
    total = 0
    for folder, folders, files in os.walk(top):
        folders[:] = set(folders).difference(but)
        for name in files:
            with suppress(FileNotFoundError):  # a run tidies up after it has answered
                total += os.lstat(os.path.join(folder, name)).st_size
    return total
