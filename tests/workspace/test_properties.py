"""Seeded random inputs, checked against the disk, against git, or by undoing the work."""

import random
import re
from contextlib import suppress

import pytest

from codex_workflow.workflow.changes import DiffPart, FileChange
from codex_workflow.workspace.diff.compare import parse_patch
from codex_workflow.workspace.diff.parts import split
from codex_workflow.workspace.git.blobs import parse_batch
from codex_workflow.workspace.git.listings import Listing, Status
from codex_workflow.workspace.git.patterns import Ignored, ignore_rules
from codex_workflow_protocol.errors import WorkflowError

PATHS = ["a", "b.py", "d/a", "d/e/f.txt", "d.x", "名 字", ".env", "uv.lock", "README.md"]


def on_disk(repo):
    files = (file for file in repo.path.rglob("*") if file.is_file() and ".git" not in file.parts)
    return {file.relative_to(repo.path).as_posix(): file.read_bytes() for file in files}


def write(repo, name, data):
    """An empty hidden file would be taken for a sandbox's."""
    repo.write(name, data or b"\n" * name.startswith("."))


def act(repo, rng):
    existing = sorted(on_disk(repo))
    action = rng.choice(["edit"] * 4 + ["delete", "rename", "commit", "git", "git"])
    if action == "edit" or not existing:
        lines = rng.choices([b"one\n", b"two\n", b"three\r\n", b"\0\1\2", b"\xff\n"], k=rng.randrange(6))
        write(repo, rng.choice(PATHS), b"".join(lines))
    elif action == "delete":
        (repo.path / rng.choice(existing)).unlink()
    elif action == "rename":
        source = repo.path / rng.choice(existing)
        data = source.read_bytes()
        source.unlink()
        write(repo, rng.choice(PATHS), data)
    elif action == "commit":
        repo.commit()
    else:
        commands = [
            "add -A",
            "add -N .",
            "stash -u",
            "stash",
            "stash pop",
            "reset",
            "reset --hard",
            "reset HEAD~",
        ]
        with suppress(AssertionError):  # such as nothing to pop, or a conflict
            repo.git(*rng.choice([*commands, "rm -r --cached d", "reset --soft HEAD~"]).split())


@pytest.mark.parametrize("seed", range(4))
def test_the_fingerprint_follows_the_content_and_every_change_is_covered(seed, repo, reviewer):
    rng = random.Random(seed)
    baseline, original = reviewer.snapshot(), on_disk(repo)
    contents, fingerprints = {}, {}
    for _ in range(40):
        act(repo, rng)
        now, fingerprint = on_disk(repo), reviewer.fingerprint()
        assert contents.setdefault(fingerprint, now) == now
        assert fingerprints.setdefault(frozenset(now.items()), fingerprint) == fingerprint
        changes = list(reviewer.changes(baseline).values())
        covered = {path for part in split(changes, 200) for path in part.paths}
        covered |= {name for change in changes if change.edit for name in change.edit.names}
        covered |= {change.path for change in changes if change.omitted}
        assert covered == {path for path, _ in now.items() ^ original.items()}
        if rng.random() < 0.2:
            baseline, original = reviewer.snapshot(), now


def numbered_lines(patches):
    """Each line of the hunks with its old and new number, cut lines joined again."""
    lines, joins = [], False
    for patch in patches:
        for line in patch.split("\n")[:-1]:
            if ranges := re.match(r"@@ -(\d+)\S* \+(\d+)", line):
                old, new = map(int, ranges.groups())
            elif line.startswith("\\ This line continues"):
                joins = True
            elif not line.startswith(("--- ", "+++ ")):
                place = (old if line[0] in " -" else None, new if line[0] in " +" else None)
                old, new = old + (line[0] in " -"), new + (line[0] in " +")
                if joins:
                    assert lines[-1][0] == place
                    line = lines.pop()[1] + line[1:]
                lines.append((place, line))
                joins = False
    return lines


@pytest.mark.parametrize("seed", range(3))
def test_split_keeps_every_line_under_its_number(seed, repo, reviewer):
    rng = random.Random(seed)

    def line():
        return rng.choice(["x", "字", "\u2028"]) * rng.choice([1, 5, 40, 700]) + str(rng.random())

    old = [line() for _ in range(120)]
    repo.write("edited", "\n".join(old))
    repo.write("deleted", "\n".join(line() for _ in range(20)))
    repo.commit()
    repo.write("edited", "\n".join(line() if rng.random() < 0.15 else kept for kept in old[3:-1]))
    repo.write("added", "\n".join(line() for _ in range(20)))
    (repo.path / "deleted").unlink()
    changes = list(reviewer.changes().values())
    for budget in (1, 250, 1000, 5000, 10**6):
        parts = split(changes, budget)
        assert budget == 1 or max(len(part.patch.encode()) for part in parts) <= budget
        assert all(part.patch.startswith("--- ") and part.paths for part in parts)
        assert numbered_lines(p.patch for p in parts) == numbered_lines(c.patch for c in changes)


def test_split_of_nothing_readable_is_one_empty_part():
    assert split([FileChange("a", "added", omitted="binary")], 100) == [DiffPart(())]


def test_ignore_patterns_agree_with_git(repo):
    rng = random.Random(0)
    paths = ["a.c", "ab", "b/a", "b/b.c", "a/b/ab", "a/b/c/a.c", "c/a/b", "[a", "a b"]
    for path in paths:
        repo.write(path, "")
    steps = [
        "a",
        "b",
        "c",
        "*",
        "**",
        "*.c",
        "a*",
        "?",
        "*a*b",
        "[ab]",
        "[!a]*",
        "[a-c].c",
        "\\[a",
        "[a",
        "a\\ b",
    ]
    for _ in range(100):
        globs = ("/".join(rng.choices(steps, k=rng.randint(1, 3))) for _ in range(3))
        text = "".join(
            rng.choice(["", "", "!", "/"]) + glob + rng.choice(["\n", " \n", "/\n"]) for glob in globs
        )
        repo.write(".git/info/exclude", text)
        ignored = Ignored(ignore_rules(text.encode()))
        by_git = set(repo.git("ls-files", "-oi", "--exclude-standard").splitlines())
        assert {path for path in paths if ignored(path.encode())} == by_git, text


def chunked(data, rng):
    cuts = sorted(rng.choices(range(len(data) + 1), k=8))
    return iter([data[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True)])


def test_parsers_read_what_git_wrote_and_fail_cleanly_on_the_rest():
    rng = random.Random(0)
    tricky = [b"\n", b"\t", b" ", b"\xff", b"diff --git 0000001 0000002", b"@@ ", b"H 100644 ", b"!! ", b"x"]
    for _ in range(300):
        texts = [b"%d" % n + b"".join(rng.choices(tricky, k=4)) for n in range(3)]
        oids = [rng.randbytes(20) for _ in texts]
        files = [(oid.hex().encode(), text) for oid, text in zip(oids, texts, strict=True)]
        hunks = [b"@@ -0,0 +1 @@\n+" + text.replace(b"\n", b"\n+") + b"\n" for text in texts]
        cases = {
            b"".join(b"H 100644 %s 0\t%s\0" % file for file in files): (
                lambda data: [path for path, _ in Listing("sha1", data).files()]
            ),
            b"".join(b"?? %s\0" % text for text in texts): lambda data: sorted(Status.parse(data).edited),
            b"".join(b"%s blob %d\n%s\n" % (name, len(text), text) for name, text in files): (
                lambda data, oids=oids: [blob.data for blob in parse_batch(chunked(data, rng), oids)]
            ),
            b"".join(b"diff --git 0000001 0000001\n+++ 0000001\n" + hunk for hunk in hunks): (
                lambda data: [pair.hunks[15:-1].replace(b"\n+", b"\n") for pair in parse_patch(data)]
            ),
        }
        for output, parse in cases.items():
            assert parse(output) == texts
            with pytest.raises(WorkflowError):
                parse(output + b"x")
            start = rng.randrange(len(output))
            with suppress(WorkflowError):
                parse(
                    output[:start]
                    + rng.choice([b"", b"\0", b"/", *tricky])
                    + output[start + rng.randrange(9) :]
                )
