"""From band maps to a CMB map with errors."""
