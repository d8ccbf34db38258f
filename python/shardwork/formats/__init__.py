"""File formats. Each imports its library only when such a file is met."""
