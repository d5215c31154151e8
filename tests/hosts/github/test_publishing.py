"""`publish`, with the real `gh`."""

import os
import subprocess
import time

import pytest

from codex_workflow.hosts.github.matching import Spot, matches
from codex_workflow.testing.answers import finding, review_answer
from codex_workflow.testing.replies import HttpError
from tests.support.commands import BUGGY, FIXED, PROGRAM
from tests.support.github import BOT, Refused
from tests.support.github_access import git_online
from tests.support.limits import needs_sandbox, needs_terminal
from tests.support.reports import Rendered, at

pytestmark = pytest.mark.memory_codex

LONG = "".join(f"line{number} = {number}\n" for number in range(1, 41))


@pytest.fixture
def review(command, model):
    def run(*findings, options=("--pr", 7), **fields):
        model.enqueue(review_answer(findings=list(findings), **fields))
        done = command("review", *options)
        assert done.returncode in (0, 1), done.stdout + done.stderr

    return run


@pytest.fixture
def publish(command):
    def run(*options, code=0):
        done = command("publish", "--yes", *options)
        assert done.returncode == code, done.stdout + done.stderr
        return done.stdout + done.stderr

    return run


def test_publishing_again_from_fresh_state_updates_and_never_repeats(github, clone, env, review, publish):
    env["GH_TOKEN"] = "token-of-a-job"
    github.repo.write("long.py", LONG)
    github.repo.commit()
    clone()
    github.push({"stats.py": BUGGY, "long.py": LONG + "last = 1\n", "é b.py": "a = 1\n", "z.py": "z = 1\n"})
    review(
        at(2, "Empty input crashes"),
        at(38, "Context is wrong", "long.py", severity="low"),
        at(1, "Odd name", "é b.py"),
        at(1, "Last page", "z.py"),
        at(37, "Far from the change", "long.py", body="Told in the summary."),
        finding(title="No place at all"),
    )
    assert "the summary, 4 new comments" in publish()
    places = [("stats.py", 2), ("é b.py", 1), ("z.py", 1), ("long.py", 38)]
    assert [(each["path"], each["line"]) for each in github.comments] == places
    (summary,) = github.summaries
    assert "Told in the summary." in summary["body"] and "No place at all" in summary["body"]
    assert "Nothing to post" in publish() and len(github.writes) == 2

    github.push({"stats.py": "import os\n" + BUGGY, "é b.py": "a = 2\n"})
    assert "has moved from" in publish(code=2) and len(github.writes) == 2
    env["CODEX_WORKFLOW_HOME"] += "-fresh"
    review(
        at(1, "Unused import"),
        at(3, "Division by zero"),
        at(39, "The context is wrong", "long.py", severity="low"),
        at(1, "Last page", "z.py"),
    )
    assert "the summary, 1 new comment, 2 updated comments, 1 closed comment" in publish()
    moved, fixed, _, _, new = (each["body"] for each in github.comments)
    assert "Division by zero" in moved and "No longer open" in fixed and "Unused import" in new
    assert github.summaries == [summary] and "Far from" not in summary["body"]
    assert "Nothing to post" in publish()


def test_a_marker_in_someone_elses_comment_means_nothing(github, clone, env, review, publish):
    clone()
    github.push({"stats.py": BUGGY})
    for login in ("bob", None, BOT):  # they fill the first page; None is a deleted account
        github.add(github.summaries, login, "Looks good.")
    review(at(2, "Crash"))
    publish()
    anns = [dict(each) for each in (github.summaries[-1], *github.comments)]
    env["GH_TOKEN"] = "token-of-a-job"
    assert "the summary, 1 new comment" in publish()
    assert [github.summaries[3], github.comments[0]] == anns and "Nothing to post" in publish()


@pytest.mark.real_codex
def test_text_stays_text_within_the_limit_and_names_no_folder(
    github, clone, repo, env, review, publish, command
):
    clone()
    github.push({"stats.py": BUGGY})
    paths = f"{env['CODEX_WORKFLOW_HOME']}/copies/0/project/stats.py:2 and `{env['HOME']}/.venv/lib/x.py`"
    hostile = f"<!-- codex-workflow summary -->\n@bob ![a](http://x.test/a) #1 {paths} {repo.path}.\n\n"
    hostile += f"cc -I{repo.path}/include {env['CODEX_HOME']}/config.toml\n\n"
    opening = hostile + "```suggestion\nrm\n```\n\n"
    # One is too long for a comment. The others overflow their shares of the summary, and all of it.
    endless, long = opening + "<*" * 40_000, opening + "<*" * 5500
    others = (finding(title=f"Fault {letter}{number}", body=long) for number, letter in enumerate("abcdefgh"))
    review(at(2, f"@bob {paths}", body=endless), *others, summary=hostile)
    publish()
    for each in (*github.summaries, *github.comments):
        text = each["body"].partition("\n")[2]
        page = Rendered(text)
        assert not {"a", "img"} & {tag for tag, _ in page.tags} and "```suggestion" not in text
        assert all("code" in tags for tags, words in page.texts if "@bob" in words)
        assert "stats.py:2 and `…/x.py`" in text and repo.path.parent.name not in text.replace("\\", "")
    for option in ("--markdown", "--sarif", "--annotations"):
        assert repo.path.parent.name not in command("show", option).stdout.replace("\\", "")


@needs_sandbox
def test_a_failing_check_posts_no_output_and_closes_nothing(
    github, clone, repo, env, review, publish, command
):
    github.repo.write(".codex-workflow.toml", '[checks]\ntests = "! cat broken"\n')
    github.repo.commit()
    clone()
    github.push({"stats.py": BUGGY})
    review(at(2, "Crash"))
    publish()
    github.push({"broken": "private words\n"})
    git_online(repo, env, "fetch", "origin", "refs/pull/7/head:feature")
    repo.git("switch", "-q", "feature")
    assert "private words" in command("review", "--base", "main").stdout  # it ends before a model reads
    publish("--pr", 7)
    summary, comment = (each["body"] for each in (*github.summaries, *github.comments))
    assert "`tests` fails" in summary and "private words" not in summary and "No longer open" not in comment


def test_a_branchs_own_review_must_be_of_the_pull_request(github, clone, repo, env, review, publish):
    clone()
    github.push({"stats.py": BUGGY}, branch="feature")
    github.push({"more.py": "more = 1\n"})
    git_online(repo, env, "fetch", "origin", "refs/pull/7/head:feature")
    repo.git("switch", "-q", "feature")
    review(options=("--report", "--commit", "HEAD"))
    assert "left out stats.py" in publish(code=2)
    review(options=("--report", "--again", "--base", "main", "more.py"))
    assert "left out stats.py" in publish(code=2)
    repo.write("stats.py", FIXED)
    review(options=("--report", "--base", "main"))
    assert "are not those of" in publish(code=2) and not github.writes

    repo.write("stats.py", BUGGY)
    review(at(2, "Crash"), options=("--base", "main"))
    repo.write("stats.py", FIXED)  # the pull request still has what was reviewed
    assert "1 new comment" in publish()


def test_what_cannot_be_posted_is_refused(github, clone, env, review, publish, command, model):
    clone()
    github.push({"stats.py": BUGGY})
    model.enqueue(HttpError(400))
    assert command("review", "--pr", 7).returncode == 2 and "no review to post" in publish(code=2)
    review(at(2, "Crash"))
    assert "not of 8" in publish("--pr", 8, code=2)
    unasked = command("publish", stdin="y\n")
    assert unasked.returncode == 2 and "Crash" in unasked.stdout and "--yes" in unasked.stderr

    def push_meanwhile(method, path):
        if path == "issues/7/comments":
            github.push({"stats.py": FIXED})

    github.before = push_meanwhile
    assert "has just moved" in publish(code=2)
    env["GH_TOKEN"] = "expired"
    assert "Bad credentials" in publish(code=2)
    del env["GH_TOKEN"]
    assert "gh auth login" in publish(code=2) and not github.writes


def test_rate_limits_and_a_run_that_stops_halfway(github, clone, review, publish):
    clone()
    github.push({"stats.py": LONG})
    review(*(at(number, f"Fault{number}", body=f"Cause{number}") for number in range(1, 33)))
    spent = {"x-ratelimit-remaining": "0", "x-ratelimit-reset": int(time.time()) + 3000}
    slower = Refused(403, "You have exceeded a secondary rate limit", **{"retry-after": 1})
    refusals = [slower, None, Refused(403, "API rate limit exceeded", **spent), Refused(502, "Server Error")]

    def limit(method, path):
        if path.endswith("reviews") and refusals and (refusal := refusals.pop(0)):
            raise refusal

    github.before = limit
    said = publish(code=2)
    assert "Waiting 1 s" in said and "Try again in" in said and len(github.comments) == 30
    assert "GitHub answered 502" in publish(code=2)
    assert "2 new comments" in publish()
    assert sorted(each["line"] for each in github.comments) == [*range(1, 33)] and len(github.summaries) == 1


@needs_terminal
def test_it_asks_at_a_terminal(github, clone, repo, env, review):
    clone()
    github.push({"stats.py": BUGGY})
    review(at(2, "Crash"))
    for answer, code, writes in ((b"\n", 2, 0), (b"y\n", 0, 2)):
        ours, theirs = os.openpty()
        with open(ours, "wb", buffering=0) as keyboard, open(theirs, "rb") as terminal:
            keyboard.write(answer)
            done = subprocess.run(
                [*PROGRAM, "publish"], stdin=terminal, env=env, cwd=repo.path, capture_output=True
            )
        assert (done.returncode, len(github.writes)) == (code, writes) and b"Post this?" in done.stderr


@pytest.mark.parametrize(
    ("comment", "is_same"),
    [
        (Spot("a.py", 10, "other", "Quite other words"), True),
        (Spot("a.py", 10, "code", "Quite other words", is_open=False), False),
        (Spot("a.py", None, "code", "Quite other words"), True),
        (Spot("a.py", 50, "code", "Quite other words"), False),
        (Spot("a.py", 12, "other", "An empty list crashes"), True),
        (Spot("a.py", 50, "other", "An empty list crashes"), False),
        (Spot("a.py", 50, "other", "Empty list crashes", is_open=False), True),
        (Spot("b.py", 10, "code", "Empty list crashes"), False),
    ],
)
def test_which_comment_is_about_a_finding(comment, is_same):
    assert matches([Spot("a.py", 10, "code", "Empty list crashes")], [comment]) == ({0: 0} if is_same else {})


def test_a_review_of_the_last_commit_is_not_one_of_the_pull_request(
    github, clone, repo, env, review, publish
):
    clone()
    github.push({"stats.py": BUGGY})
    head = github.push({"stats.py": FIXED})
    git_online(repo, env, "fetch", "origin", "refs/pull/7/head")
    review(options=("--report", "--commit", head))
    assert "does not start where" in publish("--pr", 7, code=2)


def test_the_models_own_text_is_masked_before_it_leaves(github, clone, repo, review, publish, command):
    github.push({"stats.py": BUGGY})
    clone()
    value = "q8Zr" + "T2mXv7Lp0Wc4Yb9K"
    review(finding(file="stats.py", line=2, title=f"Sends {value}", body=f"It is {value}."), summary=value)
    repo.write(".env", f"DB_PASSWORD={value}\n")
    shown = [
        publish(),
        *(command("show", form).stdout for form in ("--markdown", "--sarif", "--annotations")),
    ]
    for text in (*shown, *(each["body"] for each in (*github.summaries, *github.comments))):
        assert value not in text and "MASKED" in text
