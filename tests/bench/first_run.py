"""The commands for setting up, and for pull requests. Each time is a whole process."""

import os
from functools import partial

from codex_workflow.testing.answers import finding, review_answer
from tests.bench.lab import COMMAND
from tests.bench.measuring import expect, interleaved, time_and_result
from tests.bench.projects import Project
from tests.bench.rows import row
from tests.support.git import Repo
from tests.support.github import URL
from tests.support.github_access import git_online, serving

CHECKS = ".git/codex-workflow/checks.toml"


def setting_up(lab, runs):
    def init(repo):
        for name in (CHECKS, ".git/hooks/pre-push"):
            (repo.path / name).unlink(missing_ok=True)
        took, output = time_and_result(lab.run, COMMAND, "init", "--yes", repo=repo)
        expect("make test" in (repo.path / CHECKS).read_text(), output)
        return took

    def hook():
        script = lab.repo.path / ".git/hooks/pre-commit"
        installing, output = time_and_result(lab.run, COMMAND, "install", "pre-commit")
        expect(script.exists(), output)
        uninstalling, output = time_and_result(lab.run, COMMAND, "uninstall", "pre-commit")
        expect(not script.exists(), output)
        return installing, uninstalling

    repos = lab.repo, Project(lab, 8000).repo
    for repo in repos:
        repo.write("Makefile", "test:\n\ttrue\n")
        repo.commit()
    small, large, (installing, uninstalling) = interleaved(runs, *(partial(init, r) for r in repos), hook)
    yield row("`init --yes`, with one check that takes no time", small, "ms")
    yield row("The same, on 8,000 files", large, "ms")
    yield row("`install pre-commit`", installing, "ms")
    yield row("`uninstall pre-commit`", uninstalling, "ms")


def pull_requests(lab, runs):
    github = lab.enter_context(serving(lab.folder, lab.env))
    lab.env["GH_TOKEN"] = "token-of-ann"
    os.mkdir(folder := lab.folder / "clone")
    git_online(clone := Repo(folder), lab.env, "clone", "-q", f"{URL}.git", ".")

    def review_and_publish(files):
        number, before = len(github.pulls) + 1, len(github.comments)
        names = [lab.unique("part") + ".py" for _ in range(files)]
        github.push({name: f"name = {name!r}\n" for name in names}, number)
        findings = [finding(title=f"Wrong name in {name}", file=name, line=1) for name in names]
        lab.model.enqueue(review_answer(findings=findings))
        timed = partial(time_and_result, lab.run, COMMAND, repo=clone)
        reviewing, _ = timed("review", "--pr", str(number), codes=(1,))
        publishing, output = timed("publish", "--yes")
        expect(len(github.comments) == before + files, output)
        repeating, output = timed("publish", "--yes")
        expect("Nothing to post" in output, output)
        github.comments.clear(), github.summaries.clear()
        return reviewing, publishing, repeating

    for files, what in ((1, "one file with a finding"), (20, "20 files with a finding each")):
        ((reviewing, publishing, repeating),) = interleaved(runs, partial(review_and_publish, files))
        yield row(f"`review --pr`, of {what}", reviewing, "ms")
        yield row("`publish` of that", publishing, "ms")
        yield row("`publish` again, with nothing to post", repeating, "ms")
