"""Circuit discovery: a search for a circuit, beside an equal one for a classical kernel."""
