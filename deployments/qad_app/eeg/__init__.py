"""The live service and dashboard of an EEG model."""
