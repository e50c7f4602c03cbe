"""`qad detect`, `qad fit`, `qad score` and `qad serve`."""

COMMANDS: tuple = ()
