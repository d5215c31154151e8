"""The LSP face: findings as diagnostics, decisions as code actions, reviews as commands."""
