"""Which side of the verdict a method is on, by its name."""


def sides(methods: list[str]) -> tuple[list[str], list[str], list[str]]:
    """Return the quantum methods, the classical ones and the product twins."""
    quantum = [name for name in methods if name.startswith("quantum:")]
    product = [name for name in methods if name.startswith("twin:product")]
    return quantum, [name for name in methods if name not in quantum + product], product
