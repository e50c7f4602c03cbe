"""How qad is started: the `qad` command."""
