"""The parts of a case file."""
