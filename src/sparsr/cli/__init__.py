"""The `sparsr` command."""
