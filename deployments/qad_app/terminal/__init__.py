"""How results look in a terminal. Markup is off, so that a user's text stays text."""
