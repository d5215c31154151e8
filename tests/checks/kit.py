"""What the tests of the checks share."""

import tomlkit

SOUND = "if grep -rs 'BU[G]' src; then exit 3; fi; echo all is well"  # it fails where a file says BUG


def declare(repo, **checks):
    """Commits them with all else that is there, and makes a change to review."""
    repo.write(".codex-workflow.toml", tomlkit.dumps({"checks": checks}))
    repo.commit()
    repo.write("src/a.py", "a = 1\n")


def statuses(view):
    return {check["name"]: check["status"] for check in view["checks"]}


def findings(view):
    return [(finding["kind"], finding["status"]) for finding in view["findings"]]
