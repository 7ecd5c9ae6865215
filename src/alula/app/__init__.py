"""`alula app`: a local server and its page, to label, train, proofread and measure."""
