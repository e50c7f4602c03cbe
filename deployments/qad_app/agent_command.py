"""`qad agent`."""

COMMANDS: tuple = ()
