"""What only qad's own processes may do to start sooner; a library call never does."""


def skip_numba_extensions() -> None:
    """Keep numba from loading other packages' extensions, which qad's own process never uses.

    With the `jets` extra they import awkward, vector and sympy, which takes over a second. numba
    has no public switch for this; if the flag is renamed, setting it does nothing.
    """
    from numba.core import entrypoints

    entrypoints._already_initialized = True
