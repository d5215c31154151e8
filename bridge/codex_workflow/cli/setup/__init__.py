"""The steps of `init`, and what it shares with `install` and `doctor`."""
