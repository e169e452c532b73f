"""The bundled models, and the choice of the one that suits an observation."""
