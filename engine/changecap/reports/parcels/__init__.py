"""The user's parcels, permits and building register, and how changes match them."""
