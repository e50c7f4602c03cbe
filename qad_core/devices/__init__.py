"""Circuits on quantum devices: their cost, their transpiling, and their calibrations as noise."""
