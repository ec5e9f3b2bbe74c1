"""PUREPath-B (Sudevan & Chen) as published: a Bayesian network that regresses the CMB from the band maps."""
