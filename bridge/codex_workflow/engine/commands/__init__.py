"""The slash commands that hosts offer. Each is a Markdown file, in the form that Claude Code reads."""
