"""The tests of other users and other machines rest on this."""

import subprocess
from pathlib import Path

import pytest

from tests.support.namespaces import as_user


@pytest.mark.parametrize("user_namespaces", [True, False])
@pytest.mark.parametrize("root", [True, False])
def test_a_forked_command_has_the_rights_of_one_that_starts_anew(spawn_under, root, user_namespaces):
    def rights(pid):
        status = Path(f"/proc/{pid}/status").read_text().splitlines()
        lines = [line for line in status if line.startswith(("Uid", "Gid", "CapPrm", "CapEff"))]
        return lines, Path(f"/proc/{pid}/uid_map").read_text()

    if not (prefix := as_user(root, user_namespaces)):
        pytest.skip("there are no namespaces here")
    forked = spawn_under(prefix)
    forked.call("workflow/list")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([*prefix, "sh", "-c", "echo; read line"], **pipes) as new:
        new.stdout.readline()
        assert rights(forked.process.pid) == rights(new.pid)
