"""The names that users meet. They are kept apart so that the command line starts without NumPy."""

CLEANING_METHODS = ("bayes", "linear", "nilc", "purepath")
DUST_METHODS = ("filaments", "gaussian", "forse")
FRAMES = ("galactic", "equatorial", "ecliptic")
RESULT_FILES = (
    "cleaned_b.fits",
    "cleaned_qu.fits",
    "used_mask.fits",
    "spectrum.ecsv",
    "likelihood.safetensors",
    "result.json",
    "report.html",
)
SACC_FILE = "spectrum.sacc"
VALIDATION_FILES = ("validation.json", "report.html")
