"""GTrans and the autoencoders that its paper compares it with."""
