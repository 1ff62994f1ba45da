"""The forewarn service and command."""
