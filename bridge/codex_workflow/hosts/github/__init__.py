"""Pull requests on GitHub, through git and `gh`."""
