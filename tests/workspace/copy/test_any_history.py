"""Whatever came before, a copy is its subject less the secrets, and its one commit is the baseline."""

import hashlib
import os
import subprocess
import sys
from contextlib import suppress
from itertools import count
from pathlib import Path
from random import Random

import pytest

from codex_workflow.system.paths import remove_tree
from tests.support.copies import Lender, all_bytes, copies_in, git_objects
from tests.support.git import Repo
from tests.support.limits import needs_any_name, needs_deleting_open_files, needs_links, needs_modes
from tests.support.paths import ROOT
from tests.support.random_project import Project, files_in, is_secret, make_room

SEEDS = range(int(os.environ.get("COPY_TEST_SEEDS", "4")))
DISTURBANCES = ("edit", "chmod", "delete", "add", "link", "clone", "commit", "remote", "pack", "empty", "all")
NEEDS = {"chmod": needs_modes, "link": needs_links}


class Killed(BaseException):
    pass


def assert_is_copy(folder, baseline, content, patterns=(".env",), once_secret=()):
    """Content that has ever had a secret name may be withheld. Nothing else may."""
    versions = [*baseline.items(), *content.items()]
    secrets = {data for name, (_, data) in versions if is_secret(name, patterns)} - {b""}
    git, files = Repo(Path(folder)).git, files_in(folder)

    def shown(version, present):
        return {
            name: (mode, data)
            for name, (mode, data) in version.items()
            if not (is_secret(name, patterns) or data in secrets)
            and (name in present or data.strip() not in once_secret)
        }

    assert files == shown(content, files)
    entries = (entry.split("\t", 1) for entry in git("ls-tree", "-rz", "HEAD").split("\0")[:-1])
    committed = {name: tuple(fields.split()) for fields, name in entries}
    before, objects = shown(baseline, committed), git_objects(folder)
    assert committed.keys() == before.keys()
    for name, (mode, data) in before.items():
        algorithm = "sha1" if len(committed[name][2]) == 40 else "sha256"
        oid = hashlib.new(algorithm, b"blob %d\0%s" % (len(data), data)).hexdigest()
        assert committed[name] == (mode, "blob", oid)
        assert b"%s blob %d\n%s" % (oid.encode(), len(data), data) in objects + b"\n"

    def diff(*since):
        rows = [
            row.split("\t", 2)
            for row in git("diff", "--numstat", "--no-renames", "-z", *since).split("\0")[:-1]
        ]
        assert all(added.isdigit() for added, _, _ in rows)  # the project's attributes hide no text
        return {name for _, _, name in rows}

    changed = {name for name in {*before, *files} if before.get(name) != files.get(name)}
    # An index cannot hold a file and a folder of one name, so the removal of the old one is staged.
    displaced = {
        old for old in before for new in files if old.startswith(f"{new}/") or new.startswith(f"{old}/")
    }
    assert (diff("HEAD"), diff()) == (changed, changed - displaced)
    assert git("log", "--all", "--format=%p") == git("remote") == ""
    everything = all_bytes(folder)
    assert not [data for data in secrets if data.startswith(b"<") and data in everything]


def disturb(copy, kind, random, outside):
    """What a person or a program might do to a copy that lies idle."""
    repo, name = Repo(copy), random.choice(sorted(files_in(copy)))
    path = copy / name
    if kind == "edit" and not path.is_symlink():
        saved = path.stat().st_mtime + 60
        path.write_bytes(path.read_bytes().swapcase())
        os.utime(path, (saved, saved))
    elif kind == "chmod" and not path.is_symlink():
        path.chmod(path.stat().st_mode ^ 0o111)
    elif kind == "delete":
        path.unlink()
    elif kind == "add":
        make_room(copy, random.choice(["stray", "build/stray", f"{name}/stray"])).write_text("stray")
    elif kind == "link":
        make_room(copy, name.split("/")[0]).symlink_to(outside)
    elif kind == "clone":
        Repo.create(make_room(copy, "clone"))
    elif kind == "commit":
        repo.write("stray", "stray")
        repo.commit()
    elif kind == "remote":
        repo.git("config", "remote.origin.url", str(outside))
    elif kind == "pack":
        pack = random.choice(sorted(copy.glob(".git/objects/pack/*")))
        pack.chmod(0o600)  # Windows removes no read-only file
        pack.unlink()
    elif kind == "empty":
        random.choice(
            [copy / ".git/index", copy / ".git/info/attributes", copy.with_name("manifest.json")]
        ).write_text("")
    else:
        remove_tree(copy)


def kill_a_fill(state, checkpoints, root, baseline, content, patterns):
    """Whether the fill was stopped. As after a kill, nothing is tidied and only the lock goes."""
    passed = count()

    def checkpoint():
        if next(passed) >= checkpoints:
            raise Killed

    lender = Lender(state, checkpoint)
    slot = next(lender.copies.for_models.free(root))
    try:
        with suppress(Killed):
            slot.fill(lender.workspaces, root, baseline, content, patterns, (), lender.copies.state_dir)
            return False
        return True
    finally:
        slot.unlock()


@pytest.mark.parametrize(("seed", "algorithm"), [*((seed, "sha1") for seed in SEEDS), (-1, "sha256")])
@needs_any_name
def test_any_sequence_of_subjects_edits_strays_and_kills(seed, algorithm, lender, tmp_path):
    random, state, workspaces = Random(str(seed)), tmp_path / "state", lender.workspaces
    project = Project(tmp_path, random, algorithm)
    root, snapshots, once_secret = project.root, [], set()
    for _ in range(20):
        for _ in range(random.randrange(5)):
            project.change()
        patterns, working = project.patterns, project.working()
        (first, before), (last, committed) = random.choices(project.commits, k=2)
        kind = random.choice(["working", "working", "index", "commit"])
        if kind == "working":
            content, version = workspaces.snapshot(root, patterns), working
            snapshots.append((content, version))
        elif kind == "index":
            content, version = workspaces.snapshot_index(root, patterns), project.index
        else:
            content, version = workspaces.snapshot_commit(root, last, patterns), committed
        baseline, before = random.choice([(workspaces.commit_tree(root, first), before), *snapshots[-3:-1]])
        for seen in (before, version, files_in(root), project.index, project.commits[-1][1]):
            once_secret |= {
                data.strip() for name, (_, data) in seen.items() if data and is_secret(name, patterns)
            }

        if random.random() < 0.3 and (idle := copies_in(state)):
            disturb(idle[0], random.choice(DISTURBANCES), random, project.outside)
        if random.random() < 0.2:
            kill_a_fill(state, random.randrange(30), root, baseline, content, patterns)
        with lender.copy(root, baseline, content, patterns) as copy:
            assert_is_copy(copy.folder, before, version, patterns, once_secret)
        assert files_in(project.outside).keys() == {"b"} and project.working() == working


@pytest.fixture
def two_subjects(lender, repo):
    """Each is the arguments of a fill, and the versions that it should give."""
    subjects = []
    repo.write(".env", "<a secret>\n")
    for names in (["a", "src/b", "src/c"], ["a/inner", "src/b", "other"]):
        for version in ("baseline", "content"):
            repo.commit()
            before = files_in(repo.path)
            for name in names:
                make_room(repo.path, name).write_text(f"{name} in {version} {len(subjects)}\n")
        subjects.append((lender.working_trees(repo), (before, files_in(repo.path))))
    return subjects


@pytest.mark.parametrize("kind", [pytest.param(kind, marks=NEEDS.get(kind, ())) for kind in DISTURBANCES])
def test_each_disturbance_of_an_idle_copy_is_undone(kind, two_subjects, lender, tmp_path):
    trees, versions = two_subjects[0]
    with lender.copy(*trees, [".env"]) as copy:
        pass
    disturb(Path(copy.folder), kind, Random(0), tmp_path)
    with lender.copy(*trees, [".env"]) as copy:
        assert_is_copy(copy.folder, *versions)


@needs_deleting_open_files
def test_a_kill_at_each_point_of_an_update(two_subjects, lender, tmp_path):
    (old, old_versions), (new, _) = two_subjects
    for checkpoints in count():
        with lender.copy(*old, [".env"]) as copy:
            assert_is_copy(copy.folder, *old_versions)
        if not kill_a_fill(tmp_path / "state", checkpoints, *new, [".env"]):
            break
    assert checkpoints > 10
    assert_is_copy(copy.folder, *two_subjects[1][1])


STOPS_ONCE_IT_WRITES = """
import sys
from pathlib import Path
from tests.support.copies import Lender

state, first_file, *trees = sys.argv[1:]

def checkpoint():
    if Path(first_file).exists():
        print("writing", flush=True)
        sys.stdin.read()

with Lender(Path(state), checkpoint).copy(*trees, [".env"]):
    pass
"""


def test_a_real_kill_frees_the_slot_and_leaves_nothing_of_its_work(two_subjects, lender, tmp_path):
    (old, old_versions), (new, _) = two_subjects
    with lender.copy(*old, [".env"]) as copy:
        slot = Path(copy.folder).parent
    command = [sys.executable, "-c", STOPS_ONCE_IT_WRITES, tmp_path / "state", slot / "project/other", *new]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, cwd=ROOT, **pipes) as process:
        assert process.stdout.readline().strip() == b"writing"
        process.kill()
    with lender.copy(*old, [".env"]) as copy:
        assert copy.folder == str(slot / "project")
        assert_is_copy(copy.folder, *old_versions)
    assert sorted(os.listdir(slot)) == ["manifest.json", "project", "use.json"]


def test_an_update_writes_only_what_differs(two_subjects, lender):
    """Otherwise every test here would pass on copies that are always built from nothing."""
    stamps = set()
    for trees, versions in two_subjects * 2:
        with lender.copy(*trees, [".env"]) as copy:
            assert_is_copy(copy.folder, *versions)
            stamps.add(Path(copy.folder, "README.md").stat().st_ctime_ns)
    assert len(stamps) == 1


def test_a_file_that_was_new_and_empty_is_no_change_once_it_is_committed(lender, repo):
    before = files_in(repo.path)
    repo.write("__init__.py", "")
    for baseline in (before, files_in(repo.path)):
        with lender.working_copy(repo) as copy:
            assert_is_copy(copy.folder, baseline, files_in(repo.path))
        repo.commit()


@needs_links
def test_a_link_with_a_new_target(lender, repo):
    (repo.path / "current").symlink_to("release-1")
    repo.commit()
    before = files_in(repo.path)
    make_room(repo.path, "current").symlink_to("release-2")
    with lender.working_copy(repo) as copy:
        assert_is_copy(copy.folder, before, files_in(repo.path))
