"""Repositories of every shape."""

import os
import shutil
import subprocess
import sys

import pytest

from codex_workflow.workspace.workspaces import Workspaces
from codex_workflow_protocol.errors import WorkflowError
from tests.support.git import Repo
from tests.support.limits import needs_any_name, needs_git_sh, needs_modes


def refusal(call, *args):
    with pytest.raises(WorkflowError) as raised:
        call(*args)
    return raised.value.kind


def add_submodule(repo, source, path="lib"):
    repo.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", str(source.path), path)
    return Repo(repo.path / path)


def test_a_clean_tree_is_the_tree_of_head(repo, reviewer):
    for path in ("a.b", "a/b", "a0", "a-/c/d"):
        repo.write(path, path)
    repo.commit()
    assert {reviewer.fingerprint(), reviewer.base(), reviewer.staged()} == {
        repo.git("rev-parse", "HEAD^{tree}")
    }
    assert reviewer.changes() == {}


def test_an_untracked_file_is_sent_and_committing_it_changes_nothing(repo, reviewer):
    baseline = reviewer.snapshot()
    repo.write("src/new.py", "x = 1\n")
    reviewed = reviewer.fingerprint()
    repo.commit()
    assert reviewer.fingerprint() == reviewed != baseline
    change = reviewer.changes(baseline)["src/new.py"]
    assert change.patch == "--- /dev/null\n+++ b/src/new.py\n@@ -0,0 +1 @@\n+x = 1\n"
    assert (change.status, change.hunks) == ("added", ((1, 1),))


def test_what_was_dirty_before_the_baseline_is_not_blamed(repo, reviewer):
    repo.write("draft.txt", "mine\n")
    baseline = reviewer.snapshot()
    assert reviewer.changes(baseline) == {}
    repo.write("draft.txt", "mine\nyours\n")
    assert reviewer.changes(baseline)["draft.txt"].patch.endswith("\n mine\n+yours\n")


@pytest.mark.parametrize(
    "shape", ["subfolder", "worktree", "unborn", "plain", "sha256", "split", "empty .git"]
)
def test_untracked_edits_count_in_every_shape(shape, repo, tmp_path, reviewer_of):
    top = cwd = tmp_path.resolve() / "other; place"
    if shape == "subfolder":
        top, cwd = repo.path, repo.write("deep/er/keep", "").parent
        repo.commit()
    elif shape == "worktree":
        repo.git("worktree", "add", "-q", "--detach", str(top))
    elif shape == "unborn":
        Repo.init(top)
    elif shape == "sha256":
        Repo.create(top, "--object-format=sha256")
    elif shape == "split":
        Repo.create(top).git("update-index", "--split-index")
    else:
        (top / ".git" if shape == "empty .git" else top).mkdir(parents=True)
    reviewer = reviewer_of(cwd)
    assert reviewer.root == str(top)
    before = reviewer.fingerprint()
    (top / "README.md").write_bytes(b"edited\n")
    (top / "new.txt").write_bytes(b"new\n")
    assert reviewer.fingerprint() != before
    assert [change.patch.split("\n")[-2] for change in reviewer.changes().values()] == ["+edited", "+new"]


def test_a_folder_without_git_names_the_dependencies_it_skips(tmp_path, reviewer_of):
    folder = Repo(tmp_path / "plain")
    folder.write("app.js", "run()\n")
    folder.write("node_modules/x/index.js", "x\n")
    changes = reviewer_of(folder.path).changes()
    assert changes["app.js"].patch and "ignored" in changes["node_modules/"].omitted


def test_bad_folders_are_refused(repo, workspaces):
    for cwd in ("relative", "", str(repo.path / "gone"), str(repo.path / "README.md"), f"{repo.path}\0"):
        assert refusal(workspaces.root, cwd) == "invalid_params"


def test_a_missing_git_is_named(repo, workspaces, monkeypatch):
    monkeypatch.setenv("PATH", "")
    assert refusal(workspaces.root, str(repo.path)) == "git_unavailable"


def test_a_damaged_repository_is_neither_a_plain_folder_nor_its_parent(repo, workspaces):
    inner = Repo.create(repo.path / "inner")
    inner.write(".git/HEAD", "garbage")
    assert refusal(workspaces.root, str(inner.path)) == "git_failed"


def test_a_lost_head_commit_is_not_an_empty_history(repo, reviewer):
    repo.write(".git/refs/heads/main", "1" * 40 + "\n")
    assert refusal(reviewer.base) == "git_failed"


def test_base_is_the_merge_base(repo, reviewer):
    repo.git("checkout", "-qb", "topic")
    repo.write("topic.txt", "t\n")
    repo.commit()
    repo.git("checkout", "-q", "main")
    repo.write("main.txt", "m\n")
    repo.commit()
    repo.git("checkout", "-q", "topic")
    assert list(reviewer.changes(reviewer.base("main"))) == ["topic.txt"]


@pytest.mark.parametrize(
    "ref", ["nope", "", "--all", "--output=x", "^HEAD", "HEAD:README.md", "a\0", "HEAD..HEAD"]
)
def test_a_bad_base_is_refused(ref, reviewer):
    assert refusal(reviewer.base, ref) == "invalid_params"


@needs_git_sh
def test_a_submodule_is_reviewed_under_its_full_path(repo, reviewer, tmp_path):
    before = reviewer.base()
    lib = add_submodule(repo, Repo.create(tmp_path / "source"))
    repo.commit()
    assert reviewer.changes() == {}
    assert list(reviewer.changes(before)) == [".gitmodules", "lib/README.md"]

    repo.git("config", "submodule.lib.ignore", "all")
    lib.write("README.md", "dirty\n")
    dirty = reviewer.fingerprint()
    assert "-# Example\n+dirty" in reviewer.changes()["lib/README.md"].patch
    lib.commit()
    assert (reviewer.fingerprint(), list(reviewer.changes())) == (dirty, ["lib/README.md"])
    assert reviewer.staged() != dirty
    repo.git("add", "lib")
    assert reviewer.staged() == dirty

    repo.commit()
    repo.git("rm", "-q", "lib")
    assert reviewer.changes(dirty)["lib/README.md"].status == "deleted"
    assert "submodule" in reviewer.changes()["lib"].patch


def test_a_submodule_that_is_not_checked_out(repo, reviewer):
    (repo.path / "lib").mkdir()
    repo.git("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},lib")
    assert "111111111111" in reviewer.changes()["lib"].omitted
    repo.commit()
    assert reviewer.changes() == {}
    repo.write("lib/dropped.py", "git does not list this\n")
    assert reviewer.changes()["lib/dropped.py"].patch


@pytest.mark.parametrize("options", [(), ("--object-format=sha256",)])
@pytest.mark.parametrize("make", [Repo.create, Repo.init])
def test_a_nested_repository_is_reviewed(make, options, repo, reviewer):
    make(repo.path / "vendor/inner", *options).write("code.py", "inner\n")
    assert "+inner" in reviewer.changes()["vendor/inner/code.py"].patch


@needs_modes
def test_links_and_modes(repo, reviewer, tmp_path):
    repo.write("folder/file", "tracked\n")
    repo.commit()
    outside = Repo(tmp_path / "outside").write("file", "not in the workspace\n").parent
    shutil.rmtree(repo.path / "folder")
    (repo.path / "folder").symlink_to(outside)
    (repo.path / "dangling").symlink_to("nowhere")
    (repo.path / "README.md").chmod(0o755)
    os.mkfifo(repo.path / "pipe")
    changes = reviewer.changes()
    assert list(changes) == ["README.md", "dangling", "folder", "folder/file"]
    assert "[symbolic link]\n@@ -0,0 +1 @@\n+nowhere" in changes["dangling"].patch
    assert "now: executable" in changes["README.md"].patch
    assert changes["folder/file"].status == "deleted"


def test_readable_names_and_a_rename(repo, reviewer):
    repo.write("old name.txt", "".join(f"{n}\n" for n in range(20)))
    repo.commit()
    repo.git("mv", "old name.txt", "新 名字.txt")
    repo.write("新 名字.txt", "".join(f"{n}\n" for n in range(21)))
    (change,) = reviewer.changes().values()
    assert (change.status, change.edit.source, change.hunks) == ("renamed", "old name.txt", ((18, 21),))
    assert change.patch.startswith("--- a/old name.txt\n+++ b/新 名字.txt\n@@")


@needs_any_name
def test_awkward_names_are_escaped_and_can_be_read_back(repo, reviewer):
    names = {
        b"\xd6\xd0.c": r"\xd6\xd0.c",
        b"a\n\x1b[0m": r"a\x0a\x1b[0m",
        b"a\\x0a": r"a\x5cx0a",
        b":(top)*": ":(top)*",
    }
    for raw in names:
        repo.write(os.fsdecode(raw), raw)
    assert set(reviewer.changes()) == set(names.values())
    for tree in (None, reviewer.snapshot()):
        found = reviewer.workspaces.read(reviewer.root, tree, names.values())
        assert found == {name: raw for raw, name in names.items()}


@pytest.mark.parametrize(
    ("content", "shown"),
    [
        ("中文\n".encode("gbk"), "+\\xd6\\xd0\\xce\\xc4\n"),
        ("中文\n".encode("utf-16"), "[UTF-16, shown decoded: new version]\n@@ -0,0 +1 @@\n+中文\n"),
        (b"a\r\nb\r\n", "+a\r\n+b\r\n"),
        (b"safe\rhidden \x1b[2K\xe2\x80\xae\n", "+safe\\x0dhidden \\x1b[2K\\xe2\\x80\\xae\n"),
        (b"\ndiff --git 0000001 0000001\n", "+\n+diff --git 0000001 0000001\n"),
        (b"", "+++ b/file\n"),
    ],
)
def test_no_byte_is_replaced_silently(content, shown, repo, reviewer):
    repo.write("file", content)
    assert reviewer.changes()["file"].patch.endswith(shown)


def test_a_merge_conflict_is_reviewed_as_it_stands(repo, reviewer):
    repo.git("checkout", "-qb", "topic")
    repo.write("README.md", "theirs\n")
    repo.commit()
    repo.git("checkout", "-q", "main")
    repo.write("README.md", "ours\n")
    repo.commit()
    with pytest.raises(AssertionError):
        repo.git("merge", "topic")
    assert "+<<<<<<<" in reviewer.changes()["README.md"].patch
    assert refusal(reviewer.staged) == "invalid_params"


@needs_git_sh
def test_a_partial_clone_fetches_nothing(repo, tmp_path, reviewer_of):
    first = repo.git("rev-parse", "HEAD")
    repo.write("README.md", "second\n")
    repo.commit()
    repo.git("config", "uploadpack.allowFilter", "true")
    repo.git("clone", "-q", "--filter=blob:none", repo.path.as_uri(), str(tmp_path / "clone"))
    reviewer = reviewer_of(tmp_path / "clone")
    objects = sorted((tmp_path / "clone/.git/objects").rglob("*"))
    assert refusal(reviewer.changes, reviewer.base(first)) == "snapshot_lost"
    assert sorted((tmp_path / "clone/.git/objects").rglob("*")) == objects


def test_the_state_folder_is_never_part_of_a_snapshot(repo):
    workspaces, root = Workspaces(repo.path / "var/state"), str(repo.path)
    first = workspaces.snapshot(root, ())
    assert workspaces.snapshot(root, ()) == first
    repo.commit()
    assert {workspaces.fingerprint(root), workspaces.base(root, None), workspaces.staged(root)} == {first}
    assert workspaces.read(root, None, repo.git("ls-files", "var").split("\n")) == {}


def test_staged_leaves_out_what_will_not_be_committed(repo, reviewer):
    repo.write("staged", "s\n")
    repo.write("promised", "p\n")
    repo.write("README.md", "unstaged\n")
    repo.git("add", "staged")
    repo.git("add", "-N", "promised")
    assert reviewer.staged() == repo.git("write-tree")
    paths = reviewer.workspaces.changed_paths(reviewer.root, reviewer.staged(), reviewer.snapshot())
    assert paths == ["README.md", "promised"]


@needs_git_sh
@pytest.mark.parametrize("how", [("-a",), ("README.md",)])
def test_staged_inside_a_pre_commit_hook(how, repo, state, tmp_path):
    code = "import os, pathlib, sys; from codex_workflow.workspace.workspaces import Workspaces as W; "
    code += "print(W(pathlib.Path(sys.argv[1])).staged(os.getcwd()))"
    hook = f"#!/bin/sh\nexec '{sys.executable}' -c '{code}' '{state}' > '{tmp_path.as_posix()}/seen'\n"
    repo.write(".git/hooks/pre-commit", hook).chmod(0o755)
    repo.write("other", "staged\n")
    repo.git("add", "other")
    repo.write("README.md", "not staged\n")
    repo.git("commit", "-qm", "c", *how)
    assert (tmp_path / "seen").read_text().strip() == repo.git("rev-parse", "HEAD^{tree}")


def test_a_fingerprint_needs_only_the_standard_library(repo, state):
    code = "import pathlib, sys; from codex_workflow.workspace.workspaces import Workspaces as W\n"
    code += "w = W(pathlib.Path(sys.argv[1])); w.fingerprint(w.root(sys.argv[2])); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code, state, repo.path], text=True).split()
    assert not {"trio", "pydantic", "apsw"} & set(modules)
    assert not state.exists()
