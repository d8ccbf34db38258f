"""Finite-volume flow: simulations, case files, and whole runs with their output."""
