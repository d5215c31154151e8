"""`uninstall` deletes a host's file only if `install` made it."""

import pytest

from codex_workflow.hosts.install.registry import known_hosts

EMPTY = ["", "\n", "\n\n", "\ufeff"]
CASES = [
    *((host, text, text) for host in ("cursor", "codex") for text in EMPTY),
    *(("zed", text, text) for text in ("{}", "{\n}\n", "// Nothing yet.", "/* Nothing yet. */\n\n")),
    ("codex", "# Nothing yet.\n", "# Nothing yet.\n"),
    ("dsh", "[]\n", "[]\n"),
    ("dsh", "[]\r\n", "[]\r\n"),
    # dsh refuses a file that is not a list.
    ("dsh", "[]", "[]\n"),
    ("dsh", "", "[]\n"),
    ("dsh", "# Nothing yet.\n", "# Nothing yet.\n[]\n"),
]


@pytest.mark.parametrize(("name", "before", "after"), CASES)
def test_a_file_with_no_settings_stays(tmp_path, monkeypatch, name, before, after):
    for variable in ("HOME", "USERPROFILE", "APPDATA", "XDG_CONFIG_HOME", "CODEX_HOME", "DSH_HOME"):
        monkeypatch.setenv(variable, str(tmp_path))
    path = known_hosts()[name].settings
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(before.encode())
    for state in ("first", "second"):  # the second install updates the entry
        monkeypatch.setenv("CODEX_WORKFLOW_HOME", str(tmp_path / state))
        assert path in known_hosts()[name].install()
    assert known_hosts()[name].install() == []
    known_hosts()[name].uninstall()
    assert path.read_bytes() == after.encode()
