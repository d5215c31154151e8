"""What is left of a lock file's diff."""

import difflib
import json

import pytest

from codex_workflow.workspace.forms.locks import is_lock_file, reduced

HOST = "https://packages.example.com"


def changes(old, new):
    diff = list(difflib.unified_diff(old.splitlines(True), new.splitlines(True)))
    return reduced("".join(diff[2:]))


def npm(release="1.0.0", digest="a", **fields):
    entry = {
        "version": release,
        "resolved": f"{HOST}/left/-/left-{release}.tgz",
        "integrity": f"sha512-{digest * 86}==",
        "license": "MIT",
        **fields,
    }
    return json.dumps({"packages": {"node_modules/left": entry}}, indent=2) + "\n"


def yarn(release="1.0.0", digest="a"):
    resolved = f"{HOST}/left/-/left-{release}.tgz#{digest * 40}"
    return f'left@*:\n  version "{release}"\n  resolved "{resolved}"\n  integrity sha512-{digest * 86}==\n'


def pnpm(release="1.0.0", digest="a"):
    return f"  left@{release}:\n    resolution: {{integrity: sha512-{digest * 86}==}}\n"


def cargo(release="1.0.0", digest="a", name="left"):
    head = f'[[package]]\nname = "{name}"\nversion = "{release}"\n'
    return head + f'source = "registry+{HOST}"\nchecksum = "{digest * 64}"\n\n'


def go(release="1.0.0", digest="a"):
    return "".join(f"example.com/left v{release}{part} h1:{digest * 43}=\n" for part in ("", "/go.mod"))


def uv(release="1.0.0", digest="a", systems=("linux", "win32")):
    wheels = "".join(
        f'    {{ url = "{HOST}/00/11/{"2" * 60}/left-{release}-py3-none-{system}.whl", '
        f'hash = "sha256:{digest * 64}", size = 1 }},\n'
        for system in systems
    )
    return f'[[package]]\nname = "left"\nversion = "{release}"\nwheels = [\n{wheels}]\n'


FORMATS = pytest.mark.parametrize("lock", [npm, yarn, pnpm, cargo, go, uv])


def test_names():
    assert all(map(is_lock_file, [b"a/uv.lock", b"pylock.dev.toml", b"app/gradle.lockfile"]))
    assert not any(map(is_lock_file, [b"uv.lock/run.sh", b"my-yarn.lock", b"a.lock"]))


@FORMATS
def test_an_upgrade_shows_the_name_and_both_versions_but_no_checksum(lock):
    shown = changes(lock(), lock("2.0.0", "b"))
    assert shown.startswith("@@ -") and all(word in shown for word in ("left", "1.0.0", "2.0.0"))
    assert "a" * 20 not in shown and "b" * 20 not in shown


@FORMATS
@pytest.mark.parametrize("neighbours", [("", ""), (cargo(name="up"), cargo("3.0.0", "c", "up"))])
def test_a_checksum_that_changes_alone_is_shown(lock, neighbours):
    assert "b" * 40 in changes(neighbours[0] + lock(), neighbours[1] + lock(digest="b"))


def test_moving_or_respacing_an_entry_does_not_hide_its_new_checksum():
    others = "".join(cargo(name=f"other{number}") for number in range(5))
    assert "b" * 64 in changes(cargo() + others, others + cargo(digest="b"))
    assert "b" * 64 in changes(cargo(), cargo(digest="b").replace('"1.0.0"', '"1.0.0" '))


@pytest.mark.parametrize("lock", [npm, yarn, uv])
@pytest.mark.parametrize("release", ["1.0.0", "2.0.0"])
@pytest.mark.parametrize("place", ["https://other.example.com", f"{HOST}/other"])
def test_another_address_is_shown(lock, release, place):
    assert place in changes(lock(), lock(release).replace(HOST, place))


@pytest.mark.parametrize(
    "fields, expected",
    [
        ({"hasInstallScript": True}, "hasInstallScript"),
        ({"name": "right"}, "right"),
        ({"resolved": f"{HOST}/right/-/right-2.0.0.tgz"}, "right-2.0.0"),
        ({"resolved": f"{HOST}/left/-/left-0.1.0.tgz"}, "left-0.1.0"),
        ({"resolved": f"git+{HOST}/left.git#{'c' * 40}"}, "c" * 40),
        ({"dependencies": {"up": "npm:down@^1"}}, "npm:down"),
        ({"dependencies": {"funding": {"version": "7.0.0", "resolved": "file:../x"}}}, "file:../x"),
        ({"funding": {"url": HOST}, "url": "file:../x"}, "file:../x"),
        ({"autoload": {"files": ["boot.php"]}}, "boot.php"),
        ({"description": "$(sh x)"}, "$(sh x)"),
    ],
)
def test_what_rides_along_with_an_upgrade_is_shown(fields, expected):
    assert expected in changes(npm(), npm("2.0.0", "b", **fields))


def test_metadata_and_ranges_are_dropped():
    routine = {"engines": {"node": ">=18"}, "funding": [{"url": HOST}], "dependencies": {"up": "^1 || ^2"}}
    assert changes(npm(), npm(license="ISC", **routine)) == ""


def test_the_files_of_a_new_release_collapse_but_one_more_file_does_not():
    assert changes("", uv()).splitlines()[3:] == [f"+{HOST}/…/left-1.0.0"]
    assert "left-1.0.0-py3-none-mac.whl" in changes(uv(), uv(systems=("linux", "win32", "mac")))


def test_a_new_name_is_shown_with_the_source_that_it_takes_over():
    assert f"registry+{HOST}" in changes(cargo(), cargo(name="right"))


def test_code_is_kept():
    code = ["import os", "if os.name:", "    args = ['sh']", "    os.system('sh x')", "x" * 100_000]
    assert changes("", "\n".join(code) + "\n").splitlines()[1:] == [f"+{line}" for line in code]
