"""One module for each command. Each imports its work when it runs, so that `--help` is quick."""
