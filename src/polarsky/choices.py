"""The names that users meet. They are kept apart so that the command line starts without NumPy."""

BLEND_METHODS = ("bayes", "linear", "nilc")
CLEANING_METHODS = (*BLEND_METHODS, "purepath")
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
