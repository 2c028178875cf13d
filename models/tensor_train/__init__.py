"""Recurrent networks whose transition is a tensor train. Importing this imports no torch."""
