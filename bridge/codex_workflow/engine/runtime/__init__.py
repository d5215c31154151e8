"""The tree of tasks that carries out jobs."""
