"""Library code that fails for a free click."""


def clicks_per_euro(cents: int) -> float:
    return 100 / cents
