"""The flows that spend money, their gate, and what tools may ask of them."""
