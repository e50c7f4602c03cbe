"""The step between columns and encoder: typed rows and their past become typed rows."""
