"""pnpm in the sandbox, where it can download nothing."""

import json
import os
import shutil

import pytest

from codex_workflow.testing.answers import review_answer
from tests.support.declared_checks import declare, statuses
from tests.support.limits import needs_sandbox

PNPM = shutil.which("pnpm")


@needs_sandbox
@pytest.mark.skipif(not PNPM, reason="pnpm is not installed")
def test_a_project_that_names_another_version_runs_with_the_installed_one(command, repo, env, model):
    folder = os.path.dirname(os.path.realpath(PNPM))
    env["PATH"], env["CODEX_WORKFLOW_READABLE"] = folder + os.pathsep + env["PATH"], folder
    repo.write(".gitignore", "node_modules\npnpm-lock.yaml\n")
    repo.write("package.json", json.dumps({"packageManager": "pnpm@10.0.0", "scripts": {"test": "true"}}))
    declare(repo, tests="pnpm_config_offline=true pnpm run test")
    model.enqueue(review_answer())
    assert statuses(json.loads(command("review", "--json").stdout)) == {"tests": "passed"}
