"""The Gemini CLI extension."""
