"""The least that reviews uncommitted work through the openai-codex SDK: one diff, one turn, no state."""

import subprocess

from openai_codex import ApprovalMode, Codex, Sandbox

diff = subprocess.run(["git", "diff", "HEAD"], capture_output=True, text=True, check=True).stdout
with Codex() as codex:
    thread = codex.thread_start(
        sandbox=Sandbox.read_only, approval_mode=ApprovalMode.deny_all, ephemeral=True
    )
    print(thread.run(f"Review this change.\n\n{diff}").final_response)
