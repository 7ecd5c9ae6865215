"""`alula app`: a local server and its page, to label, train and proofread."""
