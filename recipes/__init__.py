"""How each bundled model is trained. `python -m recipes DATA` rebuilds them all."""
