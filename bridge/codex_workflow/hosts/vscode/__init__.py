"""The VS Code extension, and its installer."""
