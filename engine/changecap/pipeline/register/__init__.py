"""One image against a register of buildings."""
