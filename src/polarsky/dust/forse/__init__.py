"""ForSE and ForSE+ (Krachmalnicoff & Puglisi; Yao et al.) as published: a GAN whose output multiplies Q and U."""
