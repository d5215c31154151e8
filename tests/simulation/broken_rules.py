"""Ways to break a rule that both the simulation and the week's oracle must notice."""

from codex_workflow.engine.sessions import edits


def forget_how_a_turn_began(monkeypatch):
    turn_at = edits.turn_at
    unknown = {"files": "unknown", "uncommitted": "unknown"}
    monkeypatch.setattr(edits, "turn_at", lambda *arguments: turn_at(*arguments)._replace(**unknown))
