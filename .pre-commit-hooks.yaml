- id: codex-workflow-verify
  name: codex-workflow verify
  description: Refuse a commit whose content has no passing review. Calls no model.
  entry: codex-workflow verify --staged
  language: python
  pass_filenames: false
  always_run: true
  stages: [pre-commit]
  minimum_pre_commit_version: "3.2.0"
- id: codex-workflow-verify-push
  name: codex-workflow verify
  description: Refuse a push whose content has no passing review. Calls no model.
  entry: codex-workflow verify --push
  language: python
  pass_filenames: false
  always_run: true
  stages: [pre-push]
  minimum_pre_commit_version: "3.2.0"
