"""Changes to training images that leave their labels true."""
