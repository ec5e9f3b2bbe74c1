"""What is in the sky, and the instruments that look at it."""
