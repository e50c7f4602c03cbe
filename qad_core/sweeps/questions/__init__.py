"""Ways to confirm a search. A kind of question is one module, and one line in `answering.KINDS`."""
