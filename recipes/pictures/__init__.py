"""Fit the rules that tell a picture's blur and grain: python -m recipes.pictures DATA."""
