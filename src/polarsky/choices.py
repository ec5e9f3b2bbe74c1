"""The names that users choose among. Kept apart so that the command line starts without NumPy."""

CLEANING_METHODS = ("bayes", "linear", "nilc")
FRAMES = ("galactic", "equatorial", "ecliptic")
