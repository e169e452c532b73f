"""Degrade, train, restore and score: the experiments that `sparsr bench` runs."""
