"""Git as a host: the hooks that run `verify`."""
