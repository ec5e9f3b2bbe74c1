"""Maps on the sphere: pixels, harmonics, frames and files."""
