"""Each study's page: a module of its name, whose `sections` draws from stored tables alone."""
