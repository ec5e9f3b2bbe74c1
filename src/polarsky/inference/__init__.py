"""From a cleaned map to its spectrum and to r."""
