"""The remedy for a broken sandbox fits its cause."""

import pytest

from codex_workflow.system.sandbox_advice import sandbox_advice
from tests.support.real_codex import write

REFUSED = "Codex said: bwrap: loopback: Failed RTM_NEWADDR: Operation not permitted"
UBUNTU = {"proc/sys/kernel/apparmor_restrict_unprivileged_userns": "1\n"}


@pytest.mark.parametrize(
    ("files", "on_github", "has", "lacks"),
    [
        (UBUNTU, "", "sudo cp bwrap-userns-restrict", "step"),
        (UBUNTU | {"etc/apparmor.d/bwrap-userns-restrict": ""}, "", "install bubblewrap", "sudo cp"),
        (UBUNTU, "true", "kernel.apparmor_restrict_unprivileged_userns=0", "apt"),
        (UBUNTU | {".dockerenv": ""}, "true", "This container", "sudo"),
        ({"proc/sys/kernel/unprivileged_userns_clone": "0\n"}, "", "userns_clone=1", "AppArmor"),
        ({}, "", "needs user namespaces", "sudo"),
    ],
)
def test_each_cause_has_its_own_remedy(tmp_path, monkeypatch, files, on_github, has, lacks):
    write(tmp_path, files)
    monkeypatch.setenv("GITHUB_ACTIONS", on_github)
    advice = sandbox_advice(REFUSED, "linux", tmp_path)
    assert has in advice and lacks not in advice


def test_the_kernel_is_not_blamed_for_another_fault(tmp_path):
    write(tmp_path, UBUNTU)
    assert sandbox_advice("Codex's policy sets `allowed_sandbox_modes`.", "linux", tmp_path) == ""
    assert "codex_command" in sandbox_advice("bwrap: execvp /x/codex: No such file", "linux", tmp_path)
