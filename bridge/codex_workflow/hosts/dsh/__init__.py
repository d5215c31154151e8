"""The DeepSeek Harness plugin."""
