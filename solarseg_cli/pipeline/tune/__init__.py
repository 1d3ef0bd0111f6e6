"""The ``tune`` command."""
