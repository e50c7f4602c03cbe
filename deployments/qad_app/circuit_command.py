"""Commands on circuits and quantum devices."""

COMMANDS: tuple = ()
