"""The scoring service of `qad serve`."""
