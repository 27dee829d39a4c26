"""The engine's process, the protocol that it speaks, and its set-up."""
