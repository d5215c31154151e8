"""Ways for a real change to stay out of the diff, and for the user's git settings to get in."""

import hashlib
import os
import random
import zlib

import pytest

from codex_workflow.workspace.diff import differ
from codex_workflow_protocol.errors import WorkflowError
from tests.support.git import Repo
from tests.support.limits import needs_git_sh, needs_posix_names, needs_whole_git

NOISE = random.Random(0).randbytes(4096)


def settle(repo, *paths):
    """Age the files, so that git trusts the index for them as it does a second after a real checkout."""
    for path in paths:
        os.utime(repo.path / path, (1e9, 1e9))
    repo.git("add", "-A")


@pytest.mark.parametrize("flag", ["--assume-unchanged", "--skip-worktree"])
def test_index_flags_hide_nothing(flag, repo, reviewer):
    repo.git("update-index", flag, "README.md")
    assert reviewer.changes() == {}
    repo.write("README.md", "edited\n")
    assert "+edited" in reviewer.changes()["README.md"].patch
    (repo.path / "README.md").unlink()
    assert reviewer.changes()["README.md"].status == "deleted"


@pytest.mark.parametrize("index", ["--sparse-index", "--no-sparse-index"])
def test_a_sparse_checkout(index, repo, reviewer):
    for path in ("in/a", "out/a", "out/b"):
        repo.write(path, f"{path}\n")
    repo.commit()
    repo.git("sparse-checkout", "set", "--cone", index, "in")
    assert reviewer.changes() == {}
    repo.write("out/a", "edited\n")
    repo.write("out/new", "new\n")
    assert list(reviewer.changes()) == ["out/a", "out/new"]


def test_an_edit_of_the_same_size_and_time(repo, reviewer):
    before = (repo.path / "README.md").stat()
    reviewer.fingerprint()
    os.utime(repo.write("README.md", "# Elpmaxe\n"), ns=(before.st_atime_ns, before.st_mtime_ns))
    assert list(reviewer.changes()) == ["README.md"]


def test_a_new_name_that_differs_only_in_case(repo, reviewer):
    if (repo.path / "readme.md").exists():
        pytest.skip("this disk ignores case, as those of Windows and macOS do")
    repo.git("config", "core.ignoreCase", "true")
    repo.write("readme.md", "other\n")
    assert list(reviewer.changes()) == ["readme.md"]
    repo.write(".GIT", "makes the disk look as if it ignored case\n")
    assert list(reviewer.changes()) == [".GIT", "readme.md"]


def test_a_tracked_file_that_is_also_ignored(repo, reviewer):
    repo.write(".gitignore", "README.md\n")
    repo.commit()
    repo.write("README.md", "edited\n")
    assert "+edited" in reviewer.changes()["README.md"].patch


@pytest.mark.parametrize(
    "attribute",
    [
        "-diff",
        "binary",
        "linguist-generated",
        "ident",
        "filter=lfs",
        pytest.param("working-tree-encoding=GBK", marks=needs_whole_git),
    ],
)
def test_attributes_added_by_the_change_hide_nothing(attribute, repo, reviewer):
    repo.write("a.py", "# $Id$\n")
    repo.commit()
    repo.write(".gitattributes", f"*.py {attribute}\n")
    repo.write("a.py", "# $Id: payload $\n")
    settle(repo, "a.py")
    assert "+# $Id: payload $" in reviewer.changes()["a.py"].patch


@needs_git_sh
def test_a_filter_added_by_the_change_hides_nothing(repo, reviewer):
    repo.git("config", "filter.hide.clean", "echo '# Example'")
    repo.write(".gitattributes", "README.md filter=hide\n")
    repo.write("README.md", "payload\n")
    settle(repo, "README.md")
    assert "README" not in repo.git("status", "--short")
    assert "+payload" in reviewer.changes()["README.md"].patch


@needs_git_sh
def test_a_filtered_repository_compares_with_its_commits(repo, reviewer):
    repo.git("config", "filter.twice.clean", 'read line; echo "$line $line"')
    repo.write(".gitattributes", "*.txt filter=twice\n")
    repo.write("a.txt", "lower\n")
    reviewed = reviewer.snapshot()
    settle(repo, "a.txt")
    assert reviewer.staged() == reviewed
    repo.commit()
    assert repo.git("show", "HEAD:a.txt") == "lower lower"
    assert (reviewer.fingerprint(), reviewer.changes()) == (reviewed, {})


@needs_git_sh
def test_a_large_lfs_file_counts_by_its_pointer(repo, reviewer):
    data = NOISE * 300
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{hashlib.sha256(data).hexdigest()}\n"
    repo.git("config", "filter.lfs.clean", f"echo '{pointer}size {len(data)}'")
    repo.write(".gitattributes", "*.bin filter=lfs\n")
    repo.write("model.bin", data)
    assert "LFS" in reviewer.changes()["model.bin"].omitted
    reviewed = reviewer.fingerprint()
    settle(repo, "model.bin")
    repo.commit()
    assert reviewer.fingerprint() == reviewed == repo.git("rev-parse", "HEAD^{tree}")


@pytest.mark.parametrize("rule", ["true", "input", "* text=auto", "* text", "* eol=crlf", "* binary"])
def test_line_endings_count_as_git_commits_them(rule, repo, reviewer):
    repo.write("committed with crlf", "a\r\n")
    repo.commit()
    repo.git("config", "core.autocrlf", "true" if rule == "* binary" else "false" if "*" in rule else rule)
    repo.write(".gitattributes", rule if "*" in rule else "# no rule")
    for name, data in {
        "committed with crlf": "a\r\nb\r\n",
        "new": "a\r\n",
        "cr": "a\rb\r\n",
        "zero": "\0\r\n",
    }.items():
        repo.write(name, data)
    reviewed = reviewer.snapshot()
    repo.commit()
    assert reviewer.fingerprint() == reviewed == repo.git("rev-parse", "HEAD^{tree}")


@pytest.mark.parametrize(
    ("rules", "text", "named"),
    [
        (".gitignore", "build/\nevil.py\n", "pkg/evil.py"),
        (".git/info/exclude", "evil.py\n", "pkg/evil.py"),
        (".git/more", "evil.py\n*.swp\n", "pkg/evil.py"),
        ("pkg/.gitignore", "*\n", "pkg/"),
    ],
)
def test_a_file_hidden_by_a_new_ignore_rule_is_named(rules, text, named, repo, reviewer):
    repo.write(".gitignore", "build/\n")
    repo.commit()
    repo.write("../xdg/git/ignore", "*.swp\n")
    for path in ("build/out", "a.swp", "pkg/evil.py", "README.md"):
        repo.write(path, "x\n")
    repo.write(rules, text)
    if rules == ".git/more":
        repo.git("config", "core.excludesFile", rules)
    omitted = {path: change.omitted for path, change in reviewer.changes().items() if change.omitted}
    assert omitted == {named: "ignored by a rule that is not in the baseline"}


def test_replace_refs_are_not_followed(repo, reviewer):
    head = repo.git("rev-parse", "HEAD")
    repo.write("README.md", "payload\n")
    repo.git("add", "-A")
    repo.git("replace", head, repo.git("commit-tree", "-m", "same", repo.git("write-tree")))
    repo.git(
        "replace", repo.git("rev-parse", ":README.md"), repo.git("hash-object", "-w", "--stdin", stdin=b"")
    )
    assert "-# Example\n+payload" in reviewer.changes()["README.md"].patch


@pytest.mark.parametrize(
    ("path", "content"),
    [
        ("a.py", b"# \0\npayload\n"),
        ("a.py", b"# " + b"\0" * 9000 + b"\npayload\n"),
        ("run", b"#!/bin/sh\n#" + NOISE + b"\npayload\n"),
        ("a.unknown", b"\0" + b"some text\n" * 10 + b"payload\n"),
        ("a.sh", b"\xff\xfe\n#\0\npayload\n\n\n"),
        ("a.go", b"// Code generated by a tool. DO NOT EDIT.\npayload\n"),
        ("a.min.js", b"payload\n"),
        ("a.js.map", b"payload\n"),
        ("a.lock", b"payload\n"),
    ],
    ids=range(9),
)
def test_a_file_cannot_cheaply_opt_out(path, content, repo, reviewer):
    repo.write(path, content)
    assert "\n+payload\n" in reviewer.changes()[path].patch


def test_omitted_files_are_named_and_move_the_fingerprint(repo, reviewer):
    repo.write(".gitattributes", "gen/** linguist-generated\ngen/kept.py -linguist-generated\n")
    repo.commit()
    files = {
        "logo.png": (NOISE, "binary"),
        "README.md": (NOISE * 300, "binary, under the name of a text"),
        "web/package-lock.json": ("{}", None),
        "app.min.js": ("x();" * 9000, "generated: minified"),
        "app.js.map": ('{"version": 3, "sources": [], "mappings": ""}', "data"),
        "gen/api.py": ("x\n" * 20_000, "generated: linguist-generated in .gitattributes"),
        "gen/small.py": ("x", None),
        "gen/kept.py": ("y\n" * 20_000, None),
    }
    seen = {reviewer.fingerprint()}
    for path, (content, _) in files.items():
        repo.write(path, content)
        seen.add(reviewer.fingerprint())
    assert len(seen) == len(files) + 1
    assert {path: c.omitted for path, c in reviewer.changes().items()} == {p: f[1] for p, f in files.items()}


def test_a_binary_that_became_text_is_shown_whole(repo, reviewer):
    repo.write("data", NOISE)
    repo.commit()
    repo.write("data", "text\n")
    assert reviewer.changes()["data"].patch.endswith("(binary)]\n@@ -0,0 +1 @@\n+text\n")


@needs_git_sh
def test_user_settings_change_nothing_and_run_nothing(repo, reviewer, tmp_path, user_config, monkeypatch):
    repo.write("中 a", "".join(f"{n}\n\n" for n in range(30)))
    repo.write("touched", "same\n")
    repo.write(".gitattributes", "* diff=x\ntouched filter=a=b.c\n")
    repo.commit()
    baseline = reviewer.snapshot()
    repo.git("mv", "中 a", "中 b")
    repo.write("中 b", "".join(f"{n}\n\n" for n in range(31)))
    repo.write("new", "new\n")
    expected = reviewer.changes(baseline)

    hook = repo.write("../hooks/post-index-change", f"#!/bin/sh\n: > '{tmp_path.as_posix()}/ran'\n")
    hook.chmod(0o755)
    spy = hook.as_posix()
    user_config.write_text(
        f"[diff]\nexternal={spy}\nnoprefix\ncontext=0\nrenames=false\norderFile=/missing\nsuppressBlankEmpty\n"
        f'[diff "x"]\ntextconv={spy}\ncommand={spy}\n[color]\nui=always\n'
        f'[filter "a=b.c"]\nclean={spy}\nprocess={spy}\nrequired\n'
        f"[core]\nfsmonitor={spy}\nhooksPath={hook.parent.as_posix()}\nbigFileThreshold=1\nquotepath\nsplitIndex\n"
        "untrackedCache=true\n[status]\nshowUntrackedFiles=no\nbranch\nshort\nshowStash\n"
    )
    for name in ("GIT_EXTERNAL_DIFF", "GIT_DIR", "GIT_INDEX_FILE", "GIT_WORK_TREE"):
        monkeypatch.setenv(name, spy)
    monkeypatch.setenv("GIT_DIFF_OPTS", "-u0")
    os.utime(repo.path / "touched", (1e9, 1e9))

    def git_folder():
        return {file: file.read_bytes() for file in (repo.path / ".git").rglob("*") if file.is_file()}

    before = git_folder()
    assert reviewer.changes(baseline) == expected
    reviewer.base(), reviewer.staged()
    assert git_folder() == before
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("make", [Repo.create, Repo.init])
@pytest.mark.parametrize("flag", ["--no-skip-worktree", "--skip-worktree"])
def test_a_repository_in_place_of_a_tracked_file(make, flag, repo, reviewer):
    repo.git("update-index", flag, "README.md")
    (repo.path / "README.md").unlink()
    inner = make(repo.path / "README.md")
    inner.write("a.py", "payload\n")
    assert "+payload" in reviewer.changes()["README.md/a.py"].patch
    reviewed = reviewer.fingerprint()
    inner.write("a.py", "edited\n")
    assert reviewer.fingerprint() != reviewed


@needs_posix_names
def test_a_summary_of_ignored_paths_displaces_no_file(repo, reviewer, monkeypatch):
    monkeypatch.setattr(differ, "_MAX_NAMED", 1)
    for name in ("a.log", "b.log", "..."):
        repo.write(name, "payload\n")
    repo.write(".gitignore", "*.log\n")
    found = reviewer.changes()
    assert "+payload" in found["..."].patch
    assert sum(bool(change.omitted) for change in found.values()) == 2


def test_an_object_rewritten_to_match_the_edit_is_not_believed(repo, reviewer):
    oid = repo.git("rev-parse", "HEAD:README.md")
    (repo.path / ".git/objects" / oid[:2] / oid[2:]).chmod(0o644)
    repo.write(f".git/objects/{oid[:2]}/{oid[2:]}", zlib.compress(b"blob 16\0payload\nharmless"))
    repo.write("README.md", "payload\nharmless\n")
    with pytest.raises(WorkflowError, match=r"README\.md is no longer stored"):
        reviewer.changes()
