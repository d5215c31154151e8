"""What the `pre-shell` hook lets through in Gemini CLI's shell, and what it refuses."""

import json

import pytest

from codex_workflow.hosts.gemini.spelling import SPELLING
from codex_workflow.hosts.git import unhooked
from codex_workflow.hosts.git.clone import Clone
from codex_workflow.hosts.git.hooks import gate_of
from codex_workflow.hosts.hooks.logic import HOOKS
from codex_workflow.hosts.hooks.spelling import Event
from tests.support.git import Repo


@pytest.fixture(scope="module")
def above(tmp_path_factory):
    """A folder of repositories. `pushes` has one hook, `free` has none, and the others have both."""
    folder = tmp_path_factory.mktemp("above").resolve()
    both = ("pre-commit", "pre-push")
    for name, hooks in {"p": both, "w": both, "my app": both, "pushes": both[1:], "free": ()}.items():
        clone = Clone.at(str(Repo.create(folder / name).path))
        for hook in hooks:
            gate_of(clone, hook).parent.mkdir(exist_ok=True)
            gate_of(clone, hook).touch()
    return folder


@pytest.fixture
def answer(above, monkeypatch):
    """The reason for a refusal. `verify` refuses everything, and says what it was asked."""
    monkeypatch.setattr(unhooked, "_refusal", lambda root, hook, names: json.dumps([root.name, hook, names]))

    def to(line, session="p"):
        event = Event("s", cwd=str(above / session), arguments={"command": line})
        return (HOOKS["pre-shell"](SPELLING, event) or {}).get("reason")

    return to


@pytest.mark.parametrize(
    "line",
    [
        "git status && echo 'git push' # git push",
        "cat >notes <<'EOF'\ngit push `now`\nit's\nEOF",
        "git log --grep commit | sort",
        "git stash push -m x && npm test && git stash pop",
        "git status && docker push x",
        "git diff src/commit.py $(ls)",
        "git push --help",
        "git push --dry-run origin w",
        "git add . && git commit -a --dry-run",
        "man git push | head",
        "echo run git push later",
        "make && rg git commit",
        'gh pr create --body "$(cat <<\'EOF\'\nThen "git push".\nEOF\n)"',
        "git -C ../free commit -am x",
        "cd ../free && git push --all",
    ],
)
def test_a_command_that_takes_nothing_past_a_hook_runs(answer, line):
    assert answer(line) is None


@pytest.mark.parametrize(
    ("line", "asked"),
    [
        ("git commit -qm 'a; git push' 2>&1 | tail", ["p", "pre-commit", []]),
        ('git commit --amend -m "it\'s" -m -a -m --help', ["p", "pre-commit", []]),
        ("GIT_EDITOR=true git commit --amend --no-edit", ["p", "pre-commit", []]),
        ('git commit -m "$(cat <<\'EOF\'\nIt\'s `a` ("b")\nEOF\n)" && git log -1', ["p", "pre-commit", []]),
        ("git commit -F - <<-EOF\n\tit's\n\tEOF\n", ["p", "pre-commit", []]),
        ("# Let's go\ngit \\\n commit -m $'don\\'t'", ["p", "pre-commit", []]),
        ("cd .. && /usr/bin/git -C 'w' push -u origin +a:b c", ["w", "pre-push", ["a", "c"]]),
        ("cd ../w\ngit status && git push && make", ["w", "pre-push", []]),
        ("git push origin --delete a", ["p", "pre-push", ["(delete)"]]),
        ('echo "<<EOF" a#b\ngit push\nEOF', ["p", "pre-push", []]),
    ],
)
def test_a_plain_commit_or_push_is_verified(answer, line, asked):
    assert json.loads(answer(line).splitlines()[-1]) == asked


@pytest.mark.parametrize(
    ("line", "piece"),
    [
        ('OUT="$(git push origin w 2>&1)"', '"$(git push origin w 2>&1)"'),
        ("echo `git push`", "`git push`"),
        ("cat <<EOF\n$(git push)\nEOF", "<<EOF $(git push) EOF"),
        ("bash <<'EOF'\ngit push\nEOF", "bash <<'EOF' git push EOF"),
        ("bash -lc 'git push'", "bash -lc 'git push'"),
        ('echo "git push" | sh', "sh"),
        ("printf 'ls\\ngit push' >s; sh s", "sh s"),
        ("cd ../w 2>/dev/null || cd ../p; git push", "cd ../w 2>/dev/null"),
        ("cd ../w && (cd ../p) && git push", "(cd ../p) && git push"),
        ("grep -q a b && cd ../free; git push", "cd ../free"),
        ('cd "$there" && git push', 'cd "$there"'),
        ("git -C $(ls | head -1) push", "$(ls | head -1) push"),
        ("git subtree push -P a origin w", "git subtree push -P a origin w"),
        ("git rebase -x 'git push' main", "git rebase -x 'git push' main"),
        ("git -c push.default=matching push", "git -c push.default=matching push"),
        ("GIT_DIR=../w/.git git push", "GIT_DIR=../w/.git git push"),
        ("timeout 9 git push", "timeout 9 git push"),
        ("git add .\ngit commit -m x", "git add ."),
        ("git push & git merge w", "git merge w"),
        ("git push origin a; git push origin b", "git push origin b"),
        ("git commit -am x", "-am"),
        ("git commit -m x a.py", "a.py"),
        ("git push --all", "--all"),
        ("git push --dry-run --no-dry-run", "--no-dry-run"),
        ('git push origin "$branch"', "$branch"),
    ],
)
def test_any_other_is_refused_and_the_piece_is_named(answer, line, piece):
    assert f"cannot follow this part of the command:\n  {piece}\n" in answer(line)


@pytest.mark.parametrize(
    ("session", "line", "is_refused"),
    [
        (".", 'cd "$PWD/p" && git push', True),
        (".", "for d in *; do git -C $d push; done", True),
        ("free", "make && git -C ../p push", True),
        ("free", "cd '../my app' && make && git push", True),
        ("free", "make && git push", False),
        ("pushes", "git add . && git commit -m 'Explain git push'", False),
        ("pushes", "git commit -m x && git push", True),
    ],
)
def test_what_cannot_be_followed_is_refused_only_near_its_hook(answer, session, line, is_refused):
    assert bool(answer(line, session)) == is_refused
