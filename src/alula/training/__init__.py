"""Training pose models: samples, augmentation, losses, the loop and recipes."""
