"""From file to file: detect, fit and score, as the commands, tools and flows call them."""
