"""Why a changed file is not shown. Hooks need these, and have no time to import `changes`."""

SECRET = "secret"
EXCLUDED = "excluded by the `exclude` setting"
OUTSIDE_PATHS = "outside the paths that were given"
IN_EARLIER_COMMITS = "only in earlier commits"

THE_REST = "./..."  # the path of the one entry that stands for too many omitted files; no file can have it
