"""The rules of a workflow, as plain functions over frozen values."""
