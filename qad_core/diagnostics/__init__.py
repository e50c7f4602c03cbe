"""Why a kernel works or fails: its spectrum, its geometry and the states behind it."""
